"""Makes calls on two forms of a model, and judges them. It knows no file format."""
