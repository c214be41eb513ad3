// Taking a table away as CSV or LaTeX, and a figure as SVG.
function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(element("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const isFigure = (cell) => /^[-+]?[\d,]*\.?\d+$/.test(cell);

function asCsv(rows) {
  // A text that a spreadsheet would run as a formula gets an apostrophe in front.
  const guarded = (cell) => (/^\s*[=+\-@]/.test(cell) && !isFigure(cell) ? `'${cell}` : cell);
  const quoted = (cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return rows.map((row) => `${row.map((cell) => quoted(guarded(cell))).join(",")}\n`).join("");
}

function asLatex(rows, title) {
  const text = (cell) => [...cell.normalize().replace(/\s+/g, " ").replace(/\p{C}/gu, "")].map((mark) => shared.latex[mark] ?? mark).join("").replace(/-(?=-)/g, "-{}").replace(/(?<=^|[ }])-(?=\d)/g, "$$-$$");
  const [header, ...body] = rows.map((row) => `${row.map(text).join(" & ")} \\\\`);
  const sides = rows[0].map((_, at) => (rows.slice(1).every((row) => !row[at] || isFigure(row[at])) ? "r" : "l")).join("");
  return [
    "% Needs \\usepackage{booktabs}.", "\\begin{table}", "\\centering\\footnotesize", `\\begin{tabular}{${sides}}`,
    "\\toprule", header, "\\midrule", ...body, "\\bottomrule", "\\end{tabular}",
    `\\caption{${text(title)}.}`, `\\label{tab:${slugOf(title)}}`, "\\end{table}", "",
  ].join("\n");
}

function slugOf(title) {
  return title.toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "").slice(0, 80) || "table";
}

// `content` gives the title and the rows, with the header first.
function savingLine(content) {
  const save = (ending, type, written) => () => {
    const [title, rows] = content();
    download(`${slugOf(title)}.${ending}`, type, written(rows, title));
  };
  return element("p", "saving", "Save as", button("CSV", "link", save("csv", "text/csv", asCsv)), button("LaTeX", "link", save("tex", "text/plain", asLatex)));
}

function offerToSave(table) {
  const cells = (row) => [...row.cells].filter((cell) => !cell.matches(".drawn")).map((cell) => cell.textContent.trim());
  table.parentElement.after(savingLine(() => [table.dataset.title, [...table.rows].map(cells)]));
}

document.querySelectorAll("table[data-title]").forEach(offerToSave);
document.querySelectorAll("figure").forEach((figure) => {
  const link = Object.assign(element("a", "", "SVG"), { href: figure.querySelector("img").src, download: `${figure.dataset.name}.svg` });
  figure.querySelector(".saving a").before(link);
});
