// The leaderboard. Its state is in the address, and only one page of rows is ever in the document.
const ROWS_PER_PAGE = 25;
const collator = new Intl.Collator("en", { numeric: true });
const number = (text) => (text === "null" || text === undefined ? null : parseFloat(text));
let view;

function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  return { dataset: boards[0].dataset, filter: "", sort: "#", reversed: "", page: "1", system: "", pick: "", ...Object.fromEntries(given) };
}

// Opening a panel is a step that Back undoes. Any other change replaces the address.
function change(changes, focus = null) {
  const [before, after] = [readState(), { ...readState(), ...changes }];
  const hasPanel = ({ system, pick }) => Boolean(system) || pick.includes(",");
  const address = `#${new URLSearchParams(Object.entries(after).filter(([, value]) => value !== ""))}`;
  history[hasPanel(after) && !hasPanel(before) ? "pushState" : "replaceState"](null, "", address);
  draw();
  if (focus) (document.querySelector(focus) ?? byId("filter")).focus();
}

// A line is an entrant, shown by one of its rows.
function columnsOf(board) {
  const score = (name, values, className) => ({ name, text: ({ row }) => values[row], key: ({ row }) => number(values[row]), className, falling: true });
  const words = (name, text, className = "") => ({ name, text, key: text, className });
  return [
    { name: "#", text: ({ rank }) => String(rank), key: ({ rank }) => rank, className: "number" },
    words("system", ({ row }) => nameOf(board, row), "system"),
    { ...score(board.metric, board.value, "number main"), text: ({ row }) => figureOf(board, row) },
    { name: "95% interval", text: ({ row }) => board.interval[row], key: ({ row }) => endsOf(board.interval[row])[0] ?? null, className: "number faint wide", falling: true },
    ...(board.sizes.length > 1 ? [words("vs. best", ({ mark }) => mark)] : []),
    ...(board.n.labels.length > 1 ? [words("n", ({ row }) => labelOf(board.n, row), "number")] : []),
    ...(board.williams ? [{ name: "Williams t", text: ({ williams }) => williams, key: ({ williams }) => (williams ? Number(williams) : null), className: "number wide" }] : []),
    ...board.others.map((other, at) => score(other.name, other.values, `number ${at ? "wider" : "wide"}`)),
    words("id", ({ row }) => board.id[row], "faint wider"),
  ];
}

// The words by which each row of a board is found, and its choices as `axis=word`.
function wordsOf(board) {
  const split = (text) => text.toLowerCase().split(/[\s·;,[\]]+/).filter(Boolean);
  const choices = (row) => board.axes.flatMap((axis) => split(labelOf(axis, row) || (axis.name === "transform" ? "none" : "")).flatMap((word) => [word, `${axis.name}=${word}`]));
  const shown = (row, mark) => split([nameOf(board, row, true), labelOf(board.remark, row), labelOf(board.caveat, row), board.id[row], mark].join(" "));
  return (board.words ??= entrantsOf(board).flatMap(({ rows, mark }) => rows.map((row) => ({ shown: shown(row, mark), all: new Set([...shown(row, mark), ...choices(row)]) }))));
}

// A setting, a word in quotes and a name that the page knows match only themselves, so `inf` does not bring
// `inf_squared`, nor `layer=1` `layer=12`. Only other text is sought inside words.
function testOf(board, typed) {
  const word = typed.replace(/["“”]/g, "");
  const isKnown = () => meanings.has(word) || boards.some((each) => each.axes.some(({ labels }) => labels.some((label) => label.toLowerCase().split(" ").includes(word))));
  const isExact = word !== typed || /.=./.test(word) || isKnown() || wordsOf(board).some(({ all }) => all.has(word));
  return isExact ? ({ all }) => all.has(word) : ({ shown }) => shown.some((each) => each.includes(word));
}

function filtered(board, filter) {
  const tests = filter.toLowerCase().split(/[\s·;,[\]]+/).filter((word) => /[^"“”]/.test(word)).map((word) => testOf(board, word));
  const fits = (row) => tests.every((test) => test(wordsOf(board)[row]));
  return entrantsOf(board).map((each) => ({ ...each, row: each.rows.find(fits) })).filter(({ row }) => row !== undefined);
}

function sorted(lines, column, reversed) {
  const sign = Boolean(column.falling) === reversed ? 1 : -1;
  const keyed = lines.map((line) => [column.key(line), line]);
  const blank = (key) => key === null || key === "";
  const rising = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  return keyed.sort(([a], [b]) => blank(a) - blank(b) || (blank(a) ? 0 : sign * rising(a, b))).map(([, line]) => line);
}

function heading(column, place, sortedBy, reversed) {
  const sort = () => change({ sort: column.name, reversed: column === sortedBy && !reversed ? "1" : "", page: "1" }, `#sort-${place}`);
  const term = column.name.match(termPattern)?.[0];
  const help = meanings.has(term) ? Object.assign(termButton(term, "?"), { ariaLabel: `What does ${term} mean?` }) : null;
  const cell = element("th", column.className, Object.assign(button(column.name, "plain", sort), { id: `sort-${place}` }), help);
  cell.ariaSort = column !== sortedBy ? "none" : Boolean(column.falling) === reversed ? "ascending" : "descending";
  return cell;
}

function tableRow(board, line, columns, picks, scale) {
  const { row, rows, mark } = line;
  const [id, cells] = [board.id[row], columns.map((column) => element("td", column.className, column.text(line)))];
  // A tick stays in sight when a filter or another dataset shows its system under the name of a twin.
  const ticked = picks.find((each) => rows.some((twin) => board.id[twin] === each));
  const pick = Object.assign(element("input"), { type: "checkbox", checked: Boolean(ticked), id: `pick-${id}`, ariaLabel: `Compare ${nameOf(board, row)}` });
  pick.onchange = () => {
    const now = pick.checked ? [...picks, id].slice(-2) : picks.filter((each) => each !== ticked);
    change({ pick: now.join(","), system: "" }, now.length === 2 ? "#pair" : `#pick-${id}`);
  };
  const name = Object.assign(button(nameOf(board, row), "link", () => change({ system: id }, "#system")), { id: `name-${id}` });
  const remarks = [rows.length > 1 ? `and ${rows.length - 1} more with the same predictions` : "", labelOf(board.remark, row)].filter(Boolean).join("; ");
  cells[1].replaceChildren(name, remarks && element("small", "", remarks));
  cells[2].replaceChildren(board.value[row], labelOf(board.caveat, row) && element("small", "", labelOf(board.caveat, row)));
  cells[2].dataset.small = board.interval[row];
  const drawn = element("td", "drawn wide", number(board.value[row]) === null ? null : track(number(board.value[row]), endsOf(board.interval[row]), scale));
  return element("tr", ticked ? "ticked" : ["best", "tied"].includes(mark) ? "tied" : "", element("td", "pick", element("label", "", pick)), ...cells.toSpliced(4, 0, drawn));
}

function draw() {
  const state = readState();
  const board = boards.find((each) => each.dataset === state.dataset) ?? boards[0];
  const columns = columnsOf(board);
  const [sortedBy, reversed] = [columns.find((each) => each.name === state.sort) ?? columns[0], Boolean(state.reversed)];
  const lines = sorted(filtered(board, state.filter), sortedBy, reversed);
  const page = Math.max(1, Math.min(parseInt(state.page, 10) || 1, Math.ceil(lines.length / ROWS_PER_PAGE)));
  const first = (page - 1) * ROWS_PER_PAGE;
  const shown = lines.slice(first, first + ROWS_PER_PAGE);
  const picks = state.pick.split(",").filter((id) => board.id.includes(id)).slice(0, 2);
  const figures = shown.flatMap(({ row }) => [number(board.value[row]), ...endsOf(board.interval[row])]).filter((each) => each !== null);
  view = { state, board, columns, lines, page };

  byId("dataset").selectedIndex = boards.indexOf(board);
  if (byId("filter").value !== state.filter) byId("filter").value = state.filter;
  const headings = columns.map((column, place) => heading(column, place, sortedBy, reversed)).toSpliced(4, 0, element("td", "drawn wide"));
  byId("board").tHead.replaceChildren(element("tr", "", element("td", "pick"), ...headings));
  byId("board").tBodies[0].replaceChildren(...shown.map((line) => tableRow(board, line, columns, picks, [Math.min(...figures), Math.max(...figures)])));
  byId("range").textContent = shown.length ? `${first + 1}–${first + shown.length} of ${lines.length.toLocaleString("en")}` : "no rows";
  byId("previous").disabled = page === 1;
  byId("next").disabled = first + shown.length >= lines.length;
  byId("board-notes").replaceChildren(...board.notes.map((note) => element("p", "note", note)));
  explain(byId("board-notes"));

  const untick = button("Untick", "link", () => change({ pick: "" }, `#pick-${picks[0]}`));
  const named = picks.map((id) => nameOf(board, board.id.indexOf(id))).join(" and ");
  byId("ticked").replaceChildren(...(picks.length ? [`Ticked: ${named}. ${picks.length < 2 ? "Tick another to compare the two. " : ""}`, untick] : []));
  byId("system").hidden = byId("pair").hidden = true;
  if (board.id.includes(state.system)) showSystem(board, board.id.indexOf(state.system), () => change({ system: "" }, `#name-${state.system}`));
  if (picks.length === 2) showPair(board, picks.map((id) => board.id.indexOf(id)), () => change({ pick: "" }, `#pick-${picks[1]}`));
  fitTables(byId("leaderboard"));
}

// The same systems stay selected on another dataset, where their ids may differ.
function chooseDataset() {
  const [before, after, state] = [view.board, boards[byId("dataset").selectedIndex], readState()];
  const carried = (ids) => ids.split(",").map((id) => after.id[rowOn(after, before, before.id.indexOf(id))]).filter(Boolean).join(",");
  const count = (...lists) => lists.join(",").split(",").filter(Boolean).length;
  const [system, pick] = [carried(state.system), carried(state.pick)];
  change({ dataset: after.dataset, page: "1", system, pick });
  if (count(system, pick) < count(state.system, state.pick)) byId("ticked").append(` A system that you had selected was not scored on ${after.dataset}.`);
}

byId("dataset").onchange = chooseDataset;
byId("filter").oninput = () => change({ filter: byId("filter").value, page: "1" });
byId("previous").onclick = () => change({ page: String(view.page - 1) });
byId("next").onclick = () => change({ page: String(view.page + 1) });
const boardTitle = () => `The systems on ${view.board.dataset}, by ${view.board.metric}`;
const rowsOf = (columns) => [columns.map(({ name }) => name), ...view.lines.map((line) => columns.map(({ text }) => text(line)))];
const remark = { name: "remark", text: ({ row }) => labelOf(view.board.remark, row) };
byId("board").parentElement.after(savingLine(boardTitle, () => rowsOf([...view.columns, ...(view.lines.some(remark.text) ? [remark] : [])]), () => {
  const { state: { filter, sort, reversed }, board, columns, lines } = view;
  const withRemark = (line) => nameOf(board, line.row) + (remark.text(line) && ` (${remark.text(line)})`);
  const notes = [
    filter.trim() && `The ${lines.length} of ${board.sizes.length} that match the filter “${filter.trim()}”.`,
    (sort !== "#" || reversed) && `Sorted by ${sort}${reversed ? ", in reverse" : ""}.`,
  ];
  const needed = columns.findLastIndex(({ name }) => ["95% interval", "vs. best", "n"].includes(name)) + 1;
  return asLatex(rowsOf(columns.slice(0, -1).with(1, { name: "system", text: withRemark })), boardTitle(), [...notes, ...board.notes], needed);
}));
addEventListener("hashchange", () => {
  const left = view.state; // after Back, the keyboard goes on where the panel was opened
  draw();
  if (left.system && byId("system").hidden) byId(`name-${left.system}`)?.focus();
  else if (left.pick.includes(",") && byId("pair").hidden) byId(`pick-${left.pick.split(",")[1]}`)?.focus();
});
addEventListener("pageshow", draw);
draw();
if (location.hash.includes("=")) byId("leaderboard").scrollIntoView();
