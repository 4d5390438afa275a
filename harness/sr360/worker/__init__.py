"""What runs beside a model, in a process or container of its own. Needs only torch, numpy, Pillow and safetensors."""
