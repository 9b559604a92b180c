resume:
  ui: tui
