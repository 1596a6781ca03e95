from pypdf import PdfReader


def pdf_pages(folder):
    return [page.extract_text() for page in PdfReader(folder / "report.pdf").pages]


def pdf_text(folder):
    return " ".join(pdf_pages(folder))
