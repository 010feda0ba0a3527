"""How messages and files spell a dtype."""


def dtype_name(dtype: object) -> str:
    """Such as "float32", for a dtype of torch or of NumPy."""
    return str(dtype).removeprefix("torch.")
