"""Lays out a transcript as rows of styled text. No module of this package imports Textual."""
