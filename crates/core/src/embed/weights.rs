//! A safetensors file, mapped rather than read: a query touches only the rows of its own words.

use std::fs::File;
use std::ops::{Deref, Range};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};

use super::ModelId;
use crate::platform;

/// The end of the file holds a layer's weights, which no two models share.
const TELLING_BYTES: usize = 64 << 10;

pub struct Weights {
    file: Arc<Mmap>,
    data_start: usize,
    metadata: Metadata,
}

pub struct Tensor {
    file: Arc<Mmap>,
    bytes: Range<usize>,
}

impl Weights {
    pub fn open(file: File) -> Result<Self> {
        let file = Arc::new(platform::map(&file)?);
        let (header_bytes, metadata) = SafeTensors::read_metadata(&file)?;
        Ok(Self { file, data_start: size_of::<u64>() + header_bytes, metadata })
    }

    /// The same wherever the file is copied to.
    pub fn id(&self, features: usize) -> ModelId {
        let weights_hash = xxhash_rust::xxh3::xxh3_64(&self.file[self.file.len().saturating_sub(TELLING_BYTES)..]);
        ModelId { weights_bytes: self.file.len() as u64, weights_hash, features: features as u64 }
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let info = self.metadata.info(name).with_context(|| format!("its weights lack {name}"))?;
        ensure!(info.shape == shape, "{name} does not have the shape that config.json gives it");
        let bytes = self.data_start + info.data_offsets.0..self.data_start + info.data_offsets.1;
        let is_aligned = bytes.start.is_multiple_of(align_of::<f32>());
        ensure!(info.dtype == Dtype::F32 && is_aligned, "its weights are not aligned 32-bit floats");
        Ok(Tensor { file: self.file.clone(), bytes })
    }
}

impl Deref for Tensor {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.file[self.bytes.clone()])
    }
}
