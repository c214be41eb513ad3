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

// For the tables that change with what the reader selects. `latex.py` explains the layout, and gives its measures.
const tex = shared.latex;
const texMark = new RegExp(tex.widths.map(([marks]) => `(${marks})`).join("|"), "gu");
const sum = (values) => values.reduce((a, b) => a + b, 0);
const most = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const texWidth = (text) => sum([...text.matchAll(texMark)].map((found) => tex.widths[found.findLastIndex(Boolean) - 1][1]));
const piecesOf = (word) => word.match(new RegExp(tex.piece, "gu"));

function texText(plain) {
  const signed = plain.normalize().replace(/\s+/g, " ").replace(/\p{C}/gu, "").replace(/(?<![^ [(])-(?=\d)/g, "−");
  const marks = [...signed.replace(/\S{25,}/gu, (word) => piecesOf(word).join("\ue000"))];
  return marks.map((mark) => tex.marks[mark] ?? mark).join("").replace(/-(?=-)/g, "-{}");
}

function texColumn(cells) {
  const [widths, isNumeric] = [cells.map(texWidth), cells.slice(1).every((cell) => /^[-+\d.,%<[\] ]*$|^null$/.test(cell))];
  const pieces = cells.flatMap((cell) => cell.split(/\s/)).flatMap((word) => ([...word].length < 25 ? word.split(/(?<=\w-)/) : piecesOf(word)));
  const natural = most(widths);
  const least = isNumeric ? most(widths.slice(1)) : tex.narrowest * (natural > 2 * tex.narrowest);
  const longest = most([...new Set(pieces)].map(texWidth));
  return { cells, widths, isNumeric, natural, width: Math.min(natural, tex.room), least: Math.min(natural, Math.max(least, longest)), text: isNumeric ? widths[0] : sum(widths) };
}

// The columns after the `needed` ones stay only if they leave the longest text half the room.
function texColumns(rows, needed) {
  const columns = rows[0].map((_, at) => texColumn(rows.map((row) => row[at])));
  const isOver = (measure, spare = 0) => sum(columns.map((each) => each[measure] + tex.gap)) + spare > tex.room;
  const wanted = most(columns.map(({ natural, least }) => Math.min(natural, tex.room / 2) - least));
  while (columns.length > needed && isOver("least", wanted)) columns.pop();
  for (const each of columns.filter(({ isNumeric }) => isNumeric).reverse()) {
    // An interval may go under its score.
    if (isOver("least") && each.cells.some((cell) => cell.includes(" ["))) each.least = most(each.cells.flatMap((cell) => cell.split(/ (?=\[)/)).map(texWidth));
  }
  while (isOver("least") && columns.length > 1) columns.pop();
  while (isOver("width")) {
    const [column] = columns.filter((each) => each.width > each.least).sort((a, b) => a.text / a.width ** 2 - b.text / b.width ** 2);
    if (!column) break;
    column.width = Math.max(column.least, column.width - 1);
  }
  return columns;
}

function asLatex(rows, title, notes, needed = rows[0].length) {
  const [columns, label] = [texColumns(rows, needed), `tab:${slugOf(title)}`];
  const omitted = rows[0].slice(columns.length).join(", ");
  const caption = [`${title}.`, shared.narrowed, ...notes, omitted && `Left out for lack of room: ${omitted}.`].filter(Boolean).join(" ");
  const em = ({ width }) => `{${(width / 2).toFixed(1)}em}`;
  const forms = columns.map((each) => (each.isNumeric ? "r" : each.width === each.natural ? "l" : `p${em(each)}`));
  const cell = (each, at) => {
    const text = texText(each.cells[at]);
    return each.widths[at] <= each.width ? text : each.isNumeric ? `\\parbox[t]${em(each)}{\\raggedleft ${text.replace(", ", ",~")}\\strut}` : `\\raggedright ${text}`;
  };
  const [header, ...body] = rows.map((_, at) => ({
    text: `${columns.map((each) => cell(each, at)).join(" & ")} ${forms.at(-1)[0] === "p" ? "\\tabularnewline" : "\\\\"}`,
    lines: most(columns.map(({ widths, width }) => (widths[at] <= width ? 1 : Math.ceil((1.3 * widths[at]) / width)))),
  }));
  const pages = [[]];
  let used = caption.length / tex.captionRoom + header.lines + 4;
  for (const { text, lines } of body) {
    if (pages.at(-1).length && used + lines > tex.lines) {
      pages.push([]);
      used = header.lines + 4;
    }
    pages.at(-1).push(text);
    used += lines;
  }
  const floats = pages.flatMap((page, at) => [
    ...(at && at % tex.mostWaiting === 0 ? ["\\clearpage"] : []),
    "\\begin{table}", "\\centering\\footnotesize\\setlength{\\tabcolsep}{3pt}", `\\begin{tabular}{${forms.join("")}}`,
    "\\toprule", header.text, "\\midrule", ...page, "\\bottomrule", "\\end{tabular}",
    ...(at ? [`\\par\\smallskip \\tablename~\\ref{${label}}, continued.`] : [`\\caption{${texText(caption)}}`, `\\label{${label}}`]),
    "\\end{table}",
  ]);
  return ["% Needs \\usepackage{booktabs}.", ...floats, ""].join("\n");
}

function slugOf(title) {
  return title.toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "").slice(0, 80) || "table";
}

// Each argument is a function. The rows have the header first.
function savingLine(title, rows, latex) {
  const save = (ending, type, text) => () => download(`${slugOf(title())}.${ending}`, type, text());
  return element("p", "saving", "Save as", button("CSV", "link", save("csv", "text/csv", () => asCsv(rows()))), button("LaTeX", "link", save("tex", "text/plain", latex)));
}

function offerToSave(table) {
  const rows = () => [...table.rows].map((row) => [...row.cells].filter((cell) => !cell.matches(".drawn")).map((cell) => cell.textContent.trim()));
  const { title, latex, note } = table.dataset;
  table.parentElement.after(savingLine(() => title, rows, () => latex ?? asLatex(rows(), title, [note])));
}

document.querySelectorAll("table[data-title]").forEach(offerToSave);
document.querySelectorAll("figure").forEach((figure) => {
  const link = Object.assign(element("a", "", "SVG"), { href: figure.querySelector("img").src, download: `${figure.dataset.name}.svg` });
  figure.querySelector(".saving a").before(link);
});
