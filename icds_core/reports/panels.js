// One system on every dataset, and two systems side by side.
function panelTable(title, header, rows, classes) {
  const line = (tag, cells) => element("tr", "", ...cells.map((cell, at) => element(tag, classes[at] ?? "", cell)));
  const table = element("table", "", element("thead", "", line("th", header)), element("tbody", "", ...rows.map((row) => line("td", row))));
  table.dataset.title = title;
  return element("div", "scroll", table);
}

function fill(panel, title, close, ...parts) {
  panel.replaceChildren(button("Close", "close", close), element("h3", "", title), ...parts.filter(Boolean));
  panel.querySelectorAll("table").forEach(offerToSave);
  panel.onkeydown = (event) => event.key === "Escape" && byId("meaning").hidden && close();
  explain(panel).hidden = false;
}

function inFolder(language) {
  return shared.folder ? [` --results ${shared.folder[0]}`, `, results=${shared.folder[1]}`][language] : "";
}

function showSystem(board, row, close) {
  const [id, twins] = [board.id[row], entrantOf(board, row).rows.filter((each) => each !== row)];
  const found = boards.map((each) => [each, each.setup.indexOf(board.setup[row])]).filter(([, at]) => at >= 0);
  const scores = found.map(([each, at]) => {
    const { rank, mark } = entrantOf(each, at);
    return [each.dataset, each.metric, figureOf(each, at), each.interval[at], `${rank} of ${each.sizes.length}`, mark];
  });
  const choices = board.axes.filter((axis) => labelOf(axis, row)).map((axis) => {
    const label = labelOf(axis, row);
    return [axis.name, label, element("span", "verbatim", label.split(" ").map((word) => meanings.get(word) ?? meanings.get(word.split("=")[0])).filter(Boolean).join(" "))];
  });
  const rerun = [
    element("h4", "", "Run it again"),
    element("pre", "", `icds score ${board.quoted[0]} --config ${id}${inFolder(0)}`),
    element("pre", "", `icds_core.score(${board.quoted[1]}, config="${id}"${inFolder(1)})`),
    element("p", "note", "The second line is Python. Name another dataset or a file of yours to score it there."),
  ];
  fill(
    byId("system"), nameOf(board, row, true), close,
    panelTable(`The choices of ${id}`, ["choice", "value", "meaning"], choices, []),
    element("h4", "", "On every dataset"),
    panelTable(`${nameOf(board, row, true)} on every dataset`, ["dataset", "metric", "score", "95% interval", "place", "vs. best"], scores, ["", "wide", "number main", "number faint", "number"]),
    twins.length && element("p", "note", `On ${board.dataset}, these give the same predictions: ${twins.map((each) => nameOf(board, each)).join("; ")}.`),
    ...(board.imported.includes(row) ? [element("p", "note", "Its predictions were imported, so it cannot be run again here.")] : rerun),
  );
}

function headToHead(board) {
  const unpacked = (text, kind) => new kind(Uint8Array.from(atob(text ?? ""), (mark) => mark.charCodeAt(0)).buffer);
  if (!board.headToHead) {
    const packed = JSON.parse(document.querySelectorAll(".head-to-head")[boards.indexOf(board)].textContent);
    const arrays = { tests: unpacked(packed.tests, Float32Array), apart: unpacked(packed.apart, Uint16Array), ranks: unpacked(packed.ranks, Uint8Array) };
    board.headToHead = { ...packed, ...arrays, ids: (packed.ids ?? []).map((id) => id.slice(0, 8)) };
  }
  return board.headToHead;
}

function showPair(board, rows, close) {
  const data = headToHead(board);
  const places = rows.map((row) => data.ids.indexOf(board.id[entrantOf(board, row).rows[0]]));
  const ids = rows.map((row) => board.id[row]).join(" ");
  const scores = rows.map((row, at) => ["AB"[at], nameOf(board, row), figureOf(board, row), board.interval[row]]);
  const parts = [panelTable(`Two systems on ${board.dataset}`, ["", "system", board.metric, "95% interval"], scores, ["main", "", "number main", "number faint"])];
  if (entrantOf(board, rows[0]) === entrantOf(board, rows[1])) {
    parts.push(element("p", "answer", "They give the same predictions."));
  } else if (places.includes(-1)) {
    parts.push(element("p", "answer", "This page does not hold the test of these two. The commands below make it."));
  } else {
    const [first, second, isTurned] = [Math.min(...places), Math.max(...places), places[0] > places[1]];
    const couple = (first * (2 * data.ids.length - first - 1)) / 2 + second - first - 1;
    parts.push(...pairedTest(board, rows, data, couple, isTurned), ...furthestApart(board, data, couple, isTurned));
  }
  const where = `--dataset ${board.quoted[0]}${inFolder(0)}`;
  fill(byId("pair"), `A beside B on ${board.dataset}`, close, ...parts, element("pre", "", `icds compare ${ids} ${where}\nicds explain ${ids} ${where}`));
}

function pairedTest(board, rows, data, couple, isTurned) {
  const [gap, one, other, p] = data.tests.subarray(4 * couple, 4 * couple + 4);
  if (Number.isNaN(p)) return [element("p", "answer", "There are too few independent pairs for a test.")];
  const [difference, low, high] = isTurned ? [-gap, -other, -one] : [gap, one, other];
  const higher = difference > 0 ? 0 : 1;
  const verdict = p < 0.05 ? `${"AB"[higher]} is ${board.thin.includes(rows[higher]) ? "higher, but rests on too little" : "better"}.` : "They cannot be told apart.";
  const clearance = Math.max(low, -high); // rounding must not bring the interval to zero, nor p to 0.05
  const digits = clearance > 1e-9 && clearance <= 5e-4 ? -Math.floor(Math.log10(clearance)) : 3;
  const chance = p < 1e-4 ? "< 0.0001" : `= ${(p < 0.05 ? Math.min(p, 0.0499) : p).toFixed(4)}`;
  const figures = `A − B is ${difference.toFixed(4)}, with the interval [${low.toFixed(digits)}, ${high.toFixed(digits)}] and p ${chance}.`;
  return [
    element("p", "answer", `${verdict} ${figures} `, track(difference, [low, high], [Math.min(low, 0), Math.max(high, 0)], true)),
    element("p", "note", `A paired bootstrap of ${shared.resamples.toLocaleString("en")} resamples, allowing for shared texts. It is one test, with no correction, so it can find a difference where the leaderboard says tied. The command icds compare draws more resamples, so its interval and p differ a little and are the more exact.`),
  ];
}

function furthestApart(board, data, couple, isTurned) {
  const rows = Array.from({ length: data.pairs_shown }, (_, place) => {
    const at = couple * data.pairs_shown + place;
    const [item, a, b, gold] = data.items[data.apart[at]];
    const ranks = [data.ranks[2 * at + isTurned], data.ranks[2 * at + !isTurned]].map((rank) => `${rank}%`);
    return [String(item), a, b, String(Number(gold.toPrecision(4))), ...ranks];
  });
  const header = ["item", "first text", "second text", "gold", "A's rank", "B's rank"];
  return [
    element("h4", "", "The pairs on which they differ most"),
    panelTable(`Where two systems differ most on ${board.dataset}`, header, rows.map((row) => row.map((cell) => element("span", "verbatim", cell))), ["number wide", "", "", "number", "number", "number"]),
    element("p", "note", `The gold answers of this dataset run from ${data.gold.map((end) => Number(end.toPrecision(4))).join(" to ")}.`),
  ];
}
