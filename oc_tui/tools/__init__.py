"""Pure decoders for the calls and results of file tools. Their text is neither sanitized nor masked."""
