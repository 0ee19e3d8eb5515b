"""Full-text search. `retrieval` describes the pipeline."""
