//! Telling a front how slow work is getting on.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Another run is updating the index.
    Waiting,
    Indexing {
        done: usize,
        total: usize,
    },
    ScanningToolOutput {
        done: usize,
        total: usize,
    },
    /// A model, in bytes.
    Downloading {
        done: u64,
        total: u64,
    },
    Embedding {
        done: usize,
        total: usize,
    },
    Exporting {
        done: usize,
        total: usize,
    },
    Receiving {
        done: usize,
        total: usize,
    },
    Sending {
        done: usize,
        total: usize,
    },
    Finished,
}

/// Called from any thread.
pub type Observer = std::sync::Arc<dyn Fn(Progress) + Send + Sync>;
