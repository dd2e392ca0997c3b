"""Parses the programs' Markdown tables, and compiles their LaTeX."""

import re
import subprocess


def parse_markdown_tables(text):
    """Returns each table as a list of rows, which map the column headings to the cells."""
    tables = []
    for block in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *rows = (line[2:-2].split(" | ") for line in block.splitlines())
        tables.append([dict(zip(header, row, strict=True)) for row in rows])
    return tables


def compile_latex(source, directory):
    """Asserts that pdfLaTeX compiles `source` with no package but booktabs."""
    preamble = "\\documentclass{article}\n\\usepackage{booktabs}\n\\begin{document}\n"
    (directory / "table.tex").write_text(preamble + source + "\\end{document}\n")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode"]
    completed = subprocess.run(
        [*command, "table.tex"], cwd=directory, capture_output=True, errors="replace"
    )
    assert completed.returncode == 0 and "Missing character" not in completed.stdout, (
        completed.stdout
    )
