"""The actions of a run. Each changes the sandbox and updates the model to match."""
