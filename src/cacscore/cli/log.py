import logging


def show_log(line_format: str = "%(message)s") -> None:
    """Ours alone, because the libraries' messages may quote patient data."""
    handler, logger = logging.StreamHandler(), logging.getLogger("cacscore")
    handler.setFormatter(logging.Formatter(line_format))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # A library may add a root handler, which would repeat each line.
