//! The arithmetic of a transformer.
//!
//! A text's state has a row for each feature and a column for each token. Weights are then the left side of each
//! product, which the kernels read as it lies in the file, so a cold start has nothing to rearrange.

use std::iter::zip;
use std::sync::OnceLock;

use anyhow::Result;
use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedAMatrix, QuantParams};
use rten_simd::{Isa, SimdOp};
use rten_tensor::Matrix;
use rten_vecmath::Softmax;

use super::weights::{Tensor, Weights};

/// Added to a float of less than 2²², this leaves the nearest whole number in its lowest bits.
const ROUNDER: f32 = 12_582_912.0;

type ByteKernel = GemmExecutor<u8, i8, i32>;

thread_local! {
    /// Making one asks the processor what it can do, which is slow in a virtual machine.
    static BYTE_KERNEL: ByteKernel = ByteKernel::new();
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// Starts at once.
    Floats,
    /// Takes a moment to start, and is then twice as fast. Its vectors have a cosine of over 0.99 with the others.
    Bytes,
}

#[derive(Clone)]
pub struct State {
    pub values: Vec<f32>,
    pub tokens: usize,
}

impl State {
    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.tokens)
    }

    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.tokens)
    }
}

fn matrix<T>(values: &[T], columns: usize) -> Matrix<'_, T> {
    Matrix::from_data([values.len() / columns, columns], values)
}

/// Runs plain loops with the widest vector instructions that this processor has.
#[inline(always)]
fn vectorised<T>(loops: impl FnOnce() -> T) -> T {
    struct Loops<F>(F);
    impl<T, F: FnOnce() -> T> SimdOp for Loops<F> {
        type Output = T;

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> T {
            self.0()
        }
    }
    Loops(loops).dispatch()
}

pub struct Linear {
    weight: Tensor,
    bias: Tensor,
    inputs: usize,
    rounded: OnceLock<Rounded>,
}

/// Weights as bytes, with what a step is worth in each row.
struct Rounded {
    packed: PackedAMatrix<u8>,
    steps: Vec<f32>,
}

impl Linear {
    pub fn load(weights: &Weights, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        Ok(Self {
            weight: weights.tensor(&format!("{name}.weight"), &[outputs, inputs])?,
            bias: weights.tensor(&format!("{name}.bias"), &[outputs])?,
            inputs,
            rounded: OnceLock::new(),
        })
    }

    pub fn apply(&self, input: &State, precision: Precision) -> Result<State> {
        let mut output = State { values: vec![0.0; self.bias.len() * input.tokens], tokens: input.tokens };
        match precision {
            Precision::Floats => GemmExecutor::<f32>::new().gemm(
                &mut output.values,
                GemmInputA::Unpacked(matrix(&self.weight, self.inputs)),
                GemmInputB::Unpacked(matrix(&input.values, input.tokens)),
                GemmOptions { bias: Some(BiasVector::Column(&self.bias)), ..GemmOptions::default() },
            )?,
            Precision::Bytes => BYTE_KERNEL.with(|kernel| self.apply_rounded(kernel, input, &mut output))?,
        }
        Ok(output)
    }

    fn apply_rounded(&self, kernel: &ByteKernel, input: &State, output: &mut State) -> Result<()> {
        let rounded = self.rounded.get_or_init(|| self.round(kernel));
        let (bytes, token_steps) = round_columns(input);
        let mut sums = vec![0; output.values.len()];
        let columns = GemmInputB::Unpacked(matrix(&bytes, input.tokens));
        kernel.gemm(&mut sums, GemmInputA::Packed(&rounded.packed), columns, GemmOptions::default())?;
        let rows = zip(output.rows_mut(), sums.chunks_exact(input.tokens));
        vectorised(
            #[inline(always)]
            || {
                for ((row, sums), (row_step, bias)) in zip(rows, zip(&rounded.steps, &*self.bias)) {
                    for (value, (&sum, token_step)) in zip(row, zip(sums, &token_steps)) {
                        *value = sum as f32 * token_step * row_step + bias;
                    }
                }
            },
        );
        Ok(())
    }

    fn round(&self, kernel: &ByteKernel) -> Rounded {
        // Older processors overflow unless one side keeps to seven bits.
        let highest = if kernel.may_saturate() { 127.0 } else { 255.0 };
        let (mut bytes, mut steps, mut zeros) = (Vec::with_capacity(self.weight.len()), Vec::new(), Vec::new());
        for row in self.weight.chunks_exact(self.inputs) {
            let (least, most) = row.iter().fold((0.0, f32::EPSILON), |(least, most), it| (it.min(least), it.max(most)));
            // One step is spare, for rounding at both ends.
            let step = (most - least) / (highest - 1.0);
            let zero = (-least / step).ceil() as u8;
            bytes.extend(row.iter().map(|weight| zero.wrapping_add_signed(nearest(weight / step))));
            steps.push(step);
            zeros.push(zero);
        }
        let zeros = QuantParams { zero_point: &zeros };
        let packed = kernel.prepack_a_quantized(matrix(&bytes, self.inputs), zeros).expect("each row has a zero point");
        Rounded { packed, steps }
    }
}

/// The largest magnitude, and never zero.
pub fn largest(values: &[f32]) -> f32 {
    values.iter().fold(f32::EPSILON, |most, value| most.max(value.abs()))
}

/// Unlike `round`, this is vectorised.
#[inline(always)]
pub fn nearest(value: f32) -> i8 {
    (value + ROUNDER).to_bits() as i8
}

/// The state as bytes, with what a step is worth for each token.
fn round_columns(state: &State) -> (Vec<i8>, Vec<f32>) {
    let (mut bytes, mut most) = (vec![0; state.values.len()], vec![f32::EPSILON; state.tokens]);
    vectorised(
        #[inline(always)]
        || {
            for row in state.rows() {
                for (most, value) in zip(&mut most, row) {
                    *most = most.max(value.abs());
                }
            }
            let scales: Vec<_> = most.iter().map(|most| f32::from(i8::MAX) / most).collect();
            for (bytes, row) in zip(bytes.chunks_exact_mut(state.tokens), state.rows()) {
                for (byte, (value, scale)) in zip(bytes, zip(row, &scales)) {
                    *byte = nearest(value * scale);
                }
            }
        },
    );
    (bytes, most.iter().map(|most| most / f32::from(i8::MAX)).collect())
}

pub struct LayerNorm {
    weight: Tensor,
    bias: Tensor,
    epsilon: f32,
}

impl LayerNorm {
    pub fn load(weights: &Weights, name: &str, features: usize, epsilon: f32) -> Result<Self> {
        let tensor = |part| weights.tensor(&format!("{name}.LayerNorm.{part}"), &[features]);
        Ok(Self { weight: tensor("weight")?, bias: tensor("bias")?, epsilon })
    }

    /// Normalises each token of the sum of two states.
    pub fn of_sum(&self, mut state: State, other: &State) -> State {
        let features = self.weight.len() as f32;
        let (mut means, mut scales) = (vec![0.0; state.tokens], vec![0.0; state.tokens]);
        vectorised(
            #[inline(always)]
            || {
                for (row, others) in zip(state.rows_mut(), other.rows()) {
                    for ((value, other), (sum, squares)) in zip(zip(row, others), zip(&mut means, &mut scales)) {
                        *value += other;
                        *sum += *value;
                        *squares += *value * *value;
                    }
                }
                for (mean, scale) in zip(&mut means, &mut scales) {
                    *mean /= features;
                    *scale = ((*scale / features - *mean * *mean).max(0.0) + self.epsilon).sqrt().recip();
                }
                for (row, (weight, bias)) in zip(state.rows_mut(), zip(&*self.weight, &*self.bias)) {
                    for (value, (mean, scale)) in zip(row, zip(&means, &scales)) {
                        *value = (*value - mean) * scale * weight + bias;
                    }
                }
            },
        );
        state
    }
}

pub fn attention(queries: &State, keys: &State, values: &State, heads: usize) -> Result<State> {
    let (kernel, tokens, per_head) = (GemmExecutor::<f32>::new(), queries.tokens, queries.values.len() / heads);
    let scale = ((per_head / tokens) as f32).sqrt().recip();
    let mut output = State { values: vec![0.0; queries.values.len()], tokens };
    let mut weights = vec![0.0; tokens * tokens];
    for (head, output) in output.values.chunks_exact_mut(per_head).enumerate() {
        let [queries, keys, values] =
            [queries, keys, values].map(|state| matrix(&state.values[head * per_head..][..per_head], tokens));
        let scaled = GemmOptions { alpha: scale, ..GemmOptions::default() };
        kernel.gemm(&mut weights, GemmInputA::Unpacked(queries.transposed()), GemmInputB::Unpacked(keys), scaled)?;
        weights.chunks_exact_mut(tokens).for_each(|row| _ = Softmax::new_mut(row).dispatch());
        let weights = GemmInputB::Unpacked(matrix(&weights, tokens).transposed());
        kernel.gemm(output, GemmInputA::Unpacked(values), weights, GemmOptions::default())?;
    }
    Ok(output)
}
