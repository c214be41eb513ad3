// One system on every dataset, and two systems side by side.
function panelTable(title, header, rows, classes, note = "") {
  const line = (tag, cells) => element("tr", "", ...cells.map((cell, at) => element(tag, classes[at] ?? "", cell)));
  const table = element("table", "", element("thead", "", line("th", header)), element("tbody", "", ...rows.map((row) => line("td", row))));
  Object.assign(table.dataset, { title, note });
  return element("div", "scroll", table);
}

function fill(panel, title, close, ...parts) {
  panel.replaceChildren(button("Close", "close", close), element("h3", "", title), ...parts.filter(Boolean));
  panel.querySelectorAll("table").forEach(offerToSave);
  panel.onkeydown = (event) => event.key === "Escape" && byId("meaning").hidden && close();
  explain(panel).hidden = false;
}

const everyDataset = boards.map(({ dataset, metric }) => `${dataset} (${metric})`).join(", ");

function inFolder(language) {
  return shared.folder ? [` --results ${shared.folder[0]}`, `, results=${shared.folder[1]}`][language] : "";
}

function showSystem(board, row, close) {
  const [id, twins] = [board.id[row], entrantOf(board, row).rows.filter((each) => each !== row)];
  const scores = boards.map((each) => {
    const at = rowOn(each, board, row);
    if (at < 0) return [each.dataset, each.metric, "", "", "no test: it was not scored here", ""];
    const { rank, mark, behind, untested } = entrantOf(each, at);
    return [each.dataset, each.metric, `${figureOf(each, at)} ${each.interval[at]}`, `${rank}/${each.sizes.length}`, mark || `no test: ${untested}`, behind];
  });
  const choices = board.axes.filter((axis) => labelOf(axis, row)).map((axis) => {
    const label = labelOf(axis, row);
    const meaning = meanings.get(`${axis.name}=${label}`) ?? label.split(" ").map((word) => meanings.get(word) ?? meanings.get(word.split("=")[0])).filter(Boolean).join(" ");
    return [axis.name, label, element("span", "verbatim", meaning)];
  });
  const others = board.others.map(({ name, values }) => `${name} ${values[row]}`).join(", ");
  const tests = "Brackets hold 95% intervals. Each test is paired, against that dataset's best system, and its verdict is after Holm's correction. The intervals are not corrected, so one can leave out zero beside a tie.";
  const rerun = [
    element("h4", "", "Run it again"),
    element("pre", "", `icds score ${board.quoted[0]} --config ${id}${inFolder(0)}`),
    element("pre", "", `icds_core.score(${board.quoted[1]}, config="${id}"${inFolder(1)})`),
    element("p", "note", "The second line is Python. Name another dataset or a file of yours to score it there."),
  ];
  fill(
    byId("system"), nameOf(board, row, true), close,
    panelTable(`The choices of the system ${id}, with ${board.metric} ${board.value[row]} on ${board.dataset}`, ["choice", "value", "meaning"], choices, []),
    element("h4", "", "On every dataset"),
    panelTable(`${nameOf(board, row, true)} on ${everyDataset}`, ["dataset", "metric", "score", "place", "vs. best", "best − it"], scores, ["", "", "number main", "number", "", "number"], tests),
    element("p", "note", tests, others && ` On ${board.dataset} it also has ${others}.`),
    twins.length && element("p", "note", `On ${board.dataset}, these give the same predictions: ${twins.map((each) => nameOf(board, each)).join("; ")}.`),
    ...(board.imported.includes(row) ? [element("p", "note", "Its predictions were imported, so it cannot be run again here.")] : rerun),
  );
}

function headToHead(board) {
  const unpacked = (text, kind) => new kind(Uint8Array.from(atob(text ?? ""), (mark) => mark.charCodeAt(0)).buffer);
  if (!board.headToHead) {
    const packed = JSON.parse(document.querySelectorAll(".head-to-head")[boards.indexOf(board)].textContent);
    const arrays = { tests: unpacked(packed.tests, Float32Array), apart: unpacked(packed.apart, packed.items?.length > 2 ** 16 ? Uint32Array : Uint16Array), ranks: unpacked(packed.ranks, Uint8Array) };
    board.headToHead = { ...packed, ...arrays, ids: (packed.ids ?? []).map((id) => id.slice(0, 8)) };
  }
  return board.headToHead;
}

// The paired test of two rows, or else why the page holds none.
function testBetween(board, rows) {
  if (rows.includes(-1)) return { why: `${["A", "B"].filter((_, at) => rows[at] < 0).join(" and ")} had no run on this dataset` };
  const [data, entrants] = [headToHead(board), rows.map((row) => entrantOf(board, row))];
  if (entrants[0] === entrants[1]) return { why: "they give the same predictions", isSame: true };
  const places = entrants.map((each) => data.ids.indexOf(board.id[each.rows[0]]));
  if (places.includes(-1)) {
    const [at, isFull] = [places.indexOf(-1), data.ids.length >= shared.mostHeadToHead];
    const unheld = isFull ? `the page holds the tests among the leading ${shared.mostHeadToHead} systems, and it is not one of them` : "it was scored on other pairs than its rivals";
    return { why: `for ${"AB"[at]}, ${entrants[at].untested || (entrants[at].mark === "best" && entrants[1 - at].untested) || unheld}` };
  }
  const [first, second, isTurned] = [Math.min(...places), Math.max(...places), places[0] > places[1]];
  const couple = (first * (2 * data.ids.length - first - 1)) / 2 + second - first - 1;
  const [gap, one, other, p] = data.tests.subarray(4 * couple, 4 * couple + 4);
  if (Number.isNaN(p)) return { why: "there are too few independent pairs", couple, isTurned };
  const [difference, low, high] = isTurned ? [-gap, -other, -one] : [gap, one, other];
  const higher = difference > 0 ? 0 : 1;
  const verdict = p < 0.05 ? `${"AB"[higher]} is ${board.thin.includes(rows[higher]) ? "higher, but rests on too little" : "better"}.` : "They cannot be told apart.";
  const clearance = Math.max(low, -high); // rounding must not bring the interval to zero, nor p to 0.05
  const digits = clearance > 1e-9 && clearance <= 5e-4 ? -Math.floor(Math.log10(clearance)) : 3;
  const chance = p < 1e-4 ? "<0.0001" : (p < 0.05 ? Math.min(p, 0.0499) : p).toFixed(4);
  return { couple, isTurned, difference, low, high, verdict, chance, interval: `[${low.toFixed(digits)}, ${high.toFixed(digits)}]` };
}

function showPair(board, rows, close) {
  const { why, isSame, couple, isTurned, difference, low, high, verdict, chance, interval } = testBetween(board, rows);
  const ids = rows.map((row) => board.id[row]).join(" ");
  const who = `A is ${nameOf(board, rows[0], true)}, and B is ${nameOf(board, rows[1], true)}.`;
  const method = `A paired bootstrap of ${shared.resamples.toLocaleString("en")} resamples, allowing for shared texts. It is one test, with no correction, so it can find a difference where the leaderboard says tied.`;
  const scores = rows.map((row, at) => ["AB"[at], nameOf(board, row), figureOf(board, row), board.interval[row]]);
  const parts = [panelTable(`Two systems on ${board.dataset}, by ${board.metric}`, ["", "system", board.metric, "95% interval"], scores, ["main", "", "number main", "number faint"], who)];
  if (why) parts.push(element("p", "answer", isSame ? "They give the same predictions." : `This page has no test of the two: ${why}.`));
  else {
    const figures = `A − B is ${difference.toFixed(4)}, with the interval ${interval} and p ${chance[0] === "<" ? "< 0.0001" : `= ${chance}`}.`;
    parts.push(
      element("p", "answer", `${verdict} ${figures} `, track(difference, [low, high], [Math.min(low, 0), Math.max(high, 0)], true)),
      element("p", "note", `${method} The command icds compare draws more resamples, so its interval and p differ a little and are the more exact.`),
    );
  }
  if (boards.length > 1) {
    const tests = boards.map((each) => {
      const test = testBetween(each, rows.map((row) => rowOn(each, board, row)));
      return [each.dataset, each.metric, ...(test.why ? ["", "", `No test: ${test.why}.`] : [`${test.difference.toFixed(4)} ${test.interval}`, test.chance, test.verdict])];
    });
    parts.push(element("h4", "", "On every dataset"), panelTable(`Two systems on ${everyDataset}`, ["dataset", "metric", "A − B", "p", "verdict"], tests, ["", "", "number", "number"], `${who} Brackets hold 95% intervals. ${method}`));
  }
  if (couple !== undefined) parts.push(...furthestApart(board, headToHead(board), couple, isTurned, who));
  const where = `--dataset ${board.quoted[0]}${inFolder(0)}`;
  fill(byId("pair"), `A beside B on ${board.dataset}`, close, ...parts, element("pre", "", `icds compare ${ids} ${where}\nicds explain ${ids} ${where}`));
}

function furthestApart(board, data, couple, isTurned, who) {
  const rows = Array.from({ length: data.pairs_shown }, (_, place) => {
    const at = couple * data.pairs_shown + place;
    const [item, a, b, gold] = data.items[data.apart[at]];
    const ranks = [data.ranks[2 * at + isTurned], data.ranks[2 * at + !isTurned]].map((rank) => `${rank}%`);
    return [String(item), a, b, String(Number(gold.toPrecision(4))), ...ranks];
  });
  const header = ["item", "first text", "second text", "gold", "A's rank", "B's rank"];
  return [
    element("h4", "", "The pairs on which they differ most"),
    panelTable(`Where two systems differ most on ${board.dataset}, which is scored by ${board.metric}`, header, rows.map((row) => row.map((cell) => element("span", "verbatim", cell))), ["number", "sentence", "sentence", "number", "number", "number"], `${who} ${meanings.get("rank").replace("The", "A rank is the")}`),
    element("p", "note", `The gold answers of this dataset run from ${data.gold.map((end) => Number(end.toPrecision(4))).join(" to ")}.`),
  ];
}
