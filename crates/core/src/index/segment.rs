//! Writing one tantivy segment.
//!
//! tantivy's own writer looks every token up in a second table and appends to a list that is rarely in the cache.
//! Collecting term numbers and sorting them once, by counting, takes a third of the time.

use tantivy::directory::TerminatingWrite;
use tantivy::fastfield::FastFieldsWriter;
use tantivy::fieldnorm::{FieldNormReader, FieldNormsSerializer};
use tantivy::index::{Segment, SegmentComponent, SegmentMeta};
use tantivy::postings::{FieldSerializer, InvertedIndexSerializer};
use tantivy::schema::{FAST, Field, IndexRecordOption, NumericOptions, STORED, Schema, TextFieldIndexing, TextOptions};
use tantivy::store::StoreWriter;
use tantivy::{Result, TantivyDocument, Term};

use crate::read::files::fingerprint;
use crate::text::terms::{Analyzer, TermNumber};

/// The row and the slot in one number.
const KEY: Field = Field::from_field_id(0);
/// Of the text, so that an unchanged turn is not indexed again.
const HASH: Field = Field::from_field_id(1);
/// Of the key and the hash. Deleting by it never takes a document's replacement along.
const VERSION: Field = Field::from_field_id(2);
pub const TEXT: Field = Field::from_field_id(3);
const STORED_TEXT: Field = Field::from_field_id(4);
/// Bounds the memory of indexing, at 6 bytes for each.
const MOST_TOKENS: usize = 4_000_000;

pub fn schema() -> Schema {
    let indexing = TextFieldIndexing::default().set_index_option(IndexRecordOption::WithFreqs);
    let mut schema = Schema::builder();
    schema.add_u64_field("key", FAST);
    schema.add_u64_field("hash", FAST);
    schema.add_u64_field("version", NumericOptions::default().set_indexed());
    schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing));
    schema.add_text_field("stored", STORED);
    schema.build()
}

/// The term that only this document has.
pub fn version(key: u64, hash: u64) -> Term {
    Term::from_field_u64(VERSION, fingerprint((key, hash)))
}

pub struct SegmentBuilder {
    segment: Segment,
    schema: Schema,
    texts: StoreWriter,
    numbers: FastFieldsWriter,
    analyzer: Analyzer,
    tokens: Vec<TermNumber>,
    /// For each document, how many of the tokens are its own.
    lengths: Vec<u32>,
    versions: Vec<(Term, u32)>,
}

impl SegmentBuilder {
    pub fn new(index: &tantivy::Index) -> Result<Self> {
        let (segment, schema, settings) = (index.new_segment(), index.schema(), index.settings());
        let file = segment.open_write(SegmentComponent::Store)?;
        Ok(Self {
            texts: StoreWriter::new(file, settings.docstore_compression, settings.docstore_blocksize, false)?,
            numbers: FastFieldsWriter::from_schema_and_tokenizer_manager(
                &schema,
                index.fast_field_tokenizer().clone(),
            )?,
            segment,
            schema,
            analyzer: Analyzer::default(),
            // Pages that are not written to cost nothing, and growing would leave copies behind.
            tokens: Vec::with_capacity(MOST_TOKENS + MOST_TOKENS / 8),
            lengths: Vec::new(),
            versions: Vec::new(),
        })
    }

    pub fn add(&mut self, key: u64, hash: u64, text: &str, is_searched: bool) -> Result<()> {
        let mut doc = TantivyDocument::with_capacity(text.len() + 32);
        doc.add_u64(KEY, key);
        doc.add_u64(HASH, hash);
        doc.add_text(STORED_TEXT, text);
        self.numbers.add_document(&doc)?;
        self.texts.store(&doc, &self.schema)?;
        let before = self.tokens.len();
        if is_searched {
            self.analyzer.term_numbers(text, &mut self.tokens);
        }
        self.versions.push((version(key, hash), self.lengths.len() as u32));
        self.lengths.push((self.tokens.len() - before) as u32);
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.tokens.len() >= MOST_TOKENS || self.lengths.len() >= u16::MAX.into()
    }

    pub fn finish(mut self) -> Result<SegmentMeta> {
        self.analyzer.forget_words();
        let mut file = self.segment.open_write(SegmentComponent::FastFields)?;
        self.numbers.serialize(&mut file, None)?;
        file.terminate()?;

        let mut norms = FieldNormsSerializer::from_write(self.segment.open_write(SegmentComponent::FieldNorms)?)?;
        norms.serialize_field(
            TEXT,
            &self.lengths.iter().copied().map(FieldNormReader::fieldnorm_to_id).collect::<Vec<_>>(),
        )?;
        norms.close()?;

        let mut inverted = InvertedIndexSerializer::open(&self.segment)?;
        let mut versions = inverted.new_field(VERSION, self.versions.len() as u64, None)?;
        self.versions.sort_unstable();
        for same in self.versions.chunk_by(|one, other| one.0 == other.0) {
            versions.new_term_without_freq(same[0].0.serialized_value_bytes())?;
            same.iter().for_each(|&(_, doc)| versions.write_doc(doc, 1, &[]));
            versions.close_term()?;
        }
        versions.close()?;
        let text = inverted.new_field(TEXT, self.tokens.len() as u64, None)?;
        write_postings(text, &self.analyzer, self.tokens, &self.lengths)?;
        inverted.close()?;

        self.texts.close()?;
        let meta = self.segment.with_max_doc(self.lengths.len() as u32).meta().clone();
        meta.untrack_temp_docstore();
        Ok(meta)
    }
}

fn write_postings(
    mut field: FieldSerializer<'_>,
    analyzer: &Analyzer,
    tokens: Vec<TermNumber>,
    lengths: &[u32],
) -> std::io::Result<()> {
    let mut ends = vec![0_u32; analyzer.term_count()];
    tokens.iter().for_each(|&term| ends[term as usize] += 1);
    ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let (mut docs, mut rest) = (vec![0_u16; tokens.len()], &tokens[..]);
    for (&length, doc) in lengths.iter().zip(0..) {
        for &term in rest.split_off(..length as usize).unwrap_or_default() {
            docs[ends[term as usize] as usize] = doc;
            ends[term as usize] += 1;
        }
    }
    drop(tokens);

    // Most terms differ in their first bytes, which sort without a trip to the text.
    let start_of = |text: &str| u64::from_be_bytes(std::array::from_fn(|at| *text.as_bytes().get(at).unwrap_or(&0)));
    let mut terms: Vec<_> = (0..ends.len() as TermNumber).map(|term| (start_of(analyzer.text(term)), term)).collect();
    terms.sort_unstable_by(|one, other| {
        one.0.cmp(&other.0).then_with(|| analyzer.text(one.1).cmp(analyzer.text(other.1)))
    });
    for (text, term) in terms.into_iter().map(|(_, term)| (analyzer.text(term), term as usize)) {
        let start = term.checked_sub(1).map_or(0, |previous| ends[previous]);
        let occurrences = &docs[start as usize..ends[term] as usize];
        if !occurrences.is_empty() {
            // The count is only for skipping by score, which our ranking does not do.
            field.new_term(text.as_bytes(), 0, true)?;
            occurrences.chunk_by(u16::eq).for_each(|same| field.write_doc(same[0].into(), same.len() as u32, &[]));
            field.close_term()?;
        }
    }
    field.close()
}
