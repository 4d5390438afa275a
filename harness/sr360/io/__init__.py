"""Writing pictures: fast PNG, and photographs with their metadata."""
