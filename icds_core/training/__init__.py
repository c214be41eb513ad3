"""Teaching a sentence encoder: edits from trees, the examples that they make, and tuning."""
