"""A column of text as rows of token numbers, which is what a model of text takes as its inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import msgspec
import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.model.file import Training
from selection.data.datasets.reading import Reader, Rows
from selection.data.tables.cells import TableBatch, key
from selection.extras import require

if TYPE_CHECKING:
    from tokenizers import Tokenizer

MAX_TOKENS = 128
NO_TOKEN = -1
TOKEN_NAMES = [f"token {number}" for number in range(1, MAX_TOKENS + 1)]
_MARKERS = 2  # [CLS] and [SEP]
_MAX_CHARACTERS = 100 * MAX_TOKENS  # no token is longer than 100, so little that counts can lie beyond
_TEXTS_AT_ONCE = 1_000


@dataclass(frozen=True)
class TextColumn:
    name: str  # or its number
    tokenizer: "Tokenizer"

    @classmethod
    def for_encoder(cls, name: str, encoder: str | None) -> Self:
        from selection.data.datasets.pretrained import load_tokenizer

        return cls(name, load_tokenizer(encoder, MAX_TOKENS))

    @classmethod
    def from_training(cls, training: Training) -> Self:
        require("A model of text", "tokenizers")
        from tokenizers import Tokenizer

        try:
            return cls(training.text_column or "", Tokenizer.from_str(training.tokenizer or ""))
        except Exception as error:  # the library raises nothing narrower
            raise EdgeIdsError("The model's tokenizer is damaged; copy the model again.") from error

    def noted_in(self, training: Training) -> Training:
        """So that the model's one file is all that scoring needs."""
        return msgspec.structs.replace(training, text_column=self.name, tokenizer=self.tokenizer.to_str())

    def read(self, reader: Reader) -> Iterator[Rows]:
        column = self._find(reader)
        full = 0
        for rows in reader.columns([column], lambda batch: self._encode(batch, column)):
            counts = token_counts(rows.features)
            reader.report.drop("no text", int((counts <= _MARKERS).sum()))
            full += int((counts == MAX_TOKENS).sum())
            # Texts of a length side by side, because a model pads each batch to its longest.
            kept = np.argsort(counts, kind="stable")[(counts <= _MARKERS).sum() :]
            yield replace(rows, features=rows.features[kept], labels=rows.labels[kept])
        if full:
            reader.report.notes.append(
                f"Of {full:,} long texts, only the first {MAX_TOKENS} tokens are read."
            )

    def tokenize(self, texts: list[str]) -> Array:
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.encode_special_tokens = True  # a "[SEP]" in a text is text
        rows = np.full((len(texts), MAX_TOKENS), NO_TOKEN, np.float32)
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            heads = [text[:_MAX_CHARACTERS] for text in texts[start : start + _TEXTS_AT_ONCE]]
            for row, encoding in zip(rows[start:], self.tokenizer.encode_batch_fast(heads), strict=False):
                row[: len(encoding)] = encoding.ids
        return rows

    def _encode(self, batch: TableBatch, column: str) -> Array:
        texts = batch.texts(column)
        rows: Array = self.tokenize(texts.values)[texts.codes]
        return rows

    def _find(self, reader: Reader) -> str:
        sheet = reader.sheets[0]
        by_number = {str(number): column for number, column in enumerate(sheet.columns, 1)}
        column = key(self.name) or self.name
        column = column if column in sheet.columns else by_number.get(column, column)
        if column not in sheet.columns:
            shown = ", ".join(repr(name[:30]) for name in list(sheet.columns.values())[:20])
            raise EdgeIdsError(f"{sheet.part} has no column of text named {self.name!r}; it has {shown}.")
        if column == reader.label:
            raise EdgeIdsError(f"The column {self.name!r} is the label; give --text-column another.")
        return column


def token_counts(rows: Array) -> Array:
    counts: Array = (rows != NO_TOKEN).sum(axis=1)
    return counts
