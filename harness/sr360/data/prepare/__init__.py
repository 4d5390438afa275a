"""Named datasets: gathering their files, splitting them, and the manifest that lists them."""
