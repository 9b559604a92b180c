//! A text's meaning, at one byte a feature.

use std::iter::zip;

use super::layers::{largest, nearest};

/// Of length 1, once each byte is multiplied by `step`.
#[derive(Debug, Clone, PartialEq)]
pub struct Vector<Bytes = Vec<i8>> {
    pub step: f32,
    pub bytes: Bytes,
}

impl Vector {
    pub(super) fn of(floats: &[f32]) -> Self {
        let step = largest(floats) / f32::from(i8::MAX);
        Self { step, bytes: floats.iter().map(|value| nearest(value / step)).collect() }
    }

    pub fn cosine(&self, other: &Vector<impl AsRef<[i8]>>) -> f32 {
        let products = zip(&self.bytes, other.bytes.as_ref()).map(|(&one, &other)| i32::from(one) * i32::from(other));
        products.sum::<i32>() as f32 * self.step * other.step
    }
}
