"""What reverse mode keeps on its tape, and how."""
