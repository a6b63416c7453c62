// The page's text, and the one moment that the map, the charts and the pictures all show.

const FACTS = [
  ["lat_deg", "Latitude", 6, "°"],
  ["lon_deg", "Longitude", 6, "°"],
  ["height_agl_m", "Above ground", 1, " m"],
  ["yaw_deg", "Heading", 1, "°"],
  ["error_m", "Error", 2, " m"],
  ["sigma_m", "Sigma", 2, " m"],
  ["score", "Score", 2, ""],
  ["latency_ms", "Latency", 1, " ms"],
];
let choice = {}; // a series, one of its rows, and the picture nearest to that

const count = (number) => number.toLocaleString("en");
const frameName = (series, row) => `${series.frame?.[row] ?? row}`;
const stateName = (series, row) =>
  [series.states[series.state[row]], series.reasons[series.reason[row]]].filter(Boolean).join(": ");

function duration(seconds) {
  const whole = Math.round(seconds);
  if (whole < 120) return `${+seconds.toFixed(1)} s`;
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return hours ? `${hours} h ${minutes} min` : `${minutes} min ${whole % 60} s`;
}

function showSeries(series) {
  const length = series.timed && duration(series.x.at(-1));
  const map = report.mapName ? `on ${report.mapName}` : "no map";
  const about = [series.file, series.date, length, `${count(series.length)} frames`, map];
  byId("about").textContent = about.filter(Boolean).join(" · ");
  const tabs = report.series.map((each) =>
    element(
      "button",
      { ariaPressed: each === series, onclick: () => switchTo(each) },
      each.kind === "tracker" ? "Target" : "Vehicle",
    ),
  );
  byId("tabs").replaceChildren(...(tabs.length > 1 ? tabs : []));
  byId("figures").replaceChildren(
    ...series.figures.map(({ label, value, note, alarming }) =>
      element(
        "div",
        { className: alarming ? "alarming" : "" },
        element("dt", {}, label),
        element("dd", {}, element("b", {}, value), element("small", {}, note)),
      ),
    ),
  );
  showReasons(series);
}

function showReasons(series) {
  const counts = series.reasons.map((name, number) => ({ name, number, states: [0, 0, 0] }));
  series.state.forEach((state, row) => counts[series.reason[row]].states[state]++);
  const total = ({ states }) => states[COAST] + states[LOST];
  const refusals = counts.filter(total).sort((a, b) => total(b) - total(a));
  const states = [COAST, LOST].filter((state) => refusals.some((each) => each.states[state]));
  const line = (refusal) => {
    const bars = states
      .filter((state) => refusal.states[state])
      .map((state) =>
        element("i", {
          style: `background: ${STATE_COLOURS[state]}; width: ${(100 * refusal.states[state]) / total(refusals[0])}%`,
        }),
      );
    return element(
      "button",
      {
        className: "reason",
        title: "Go to its next occurrence",
        onclick: () => chooseNext(refusal.number),
      },
      element("span", {}, refusal.name || "no reason given"),
      element("span", { className: "bar" }, ...bars),
      element("span", { className: "count" }, count(total(refusal))),
    );
  };
  const none = element("p", { className: "hint" }, "No frame was refused.");
  byId("reasons").replaceChildren(...(refusals.length ? refusals.map(line) : [none]));
  showKey(
    byId("reasons-key"),
    states.map((state) => [series.states[state], STATE_COLOURS[state]]),
  );
}

function showMoment({ series, row }) {
  byId("moment").textContent =
    `Frame ${frameName(series, row)}${series.timed ? ` · ${series.x[row].toFixed(2)} s` : ""}`;
  byId("state").textContent = stateName(series, row);
  byId("state").style.background = `${STATE_COLOURS[series.state[row]]}38`;
  const facts = FACTS.filter(([name]) => series[name]).map(([name, label, digits, unit]) => [
    label,
    Number.isNaN(series[name][row]) ? "–" : series[name][row].toFixed(digits) + unit,
  ]);
  if (series.confirmed) facts.push(["Confirmed", series.confirmed[row] ? "yes" : "no"]);
  byId("facts").replaceChildren(
    ...facts.map(([label, value]) =>
      element("div", {}, element("dt", {}, label), element("dd", {}, value)),
    ),
  );
  byId("previous").disabled = neighbour(-1) === undefined;
  byId("next").disabled = neighbour(1) === undefined;
}

function showPictures({ series, row, picture }) {
  byId("pictures").hidden = !picture;
  if (!picture) {
    byId("picture-note").textContent =
      "No frames. For a table, name its recording with --recording.";
    return;
  }
  byId("frame").src = jpegAddress(`${series.kind}-frame-${picture.row}`);
  byId("frame-caption").textContent = `Camera, frame ${frameName(series, picture.row)}`;
  byId("match").hidden = !picture.map;
  if (picture.map) byId("match").src = jpegAddress(`${series.kind}-map-${picture.row}`);
  const shows = picture.outline ? "Map, from that pose" : "Map there, north up";
  const lacks = report.mapName ? "No position, so no match." : "No map.";
  byId("match-caption").textContent = picture.map ? shows : lacks;
  const apart = series.timed
    ? `${Math.abs(series.x[picture.row] - series.x[row]).toFixed(2)} s `
    : "";
  const when = `${apart}${picture.row < row ? "earlier" : "later"}`;
  byId("picture-note").textContent =
    picture.row === row ? "" : `Nearest picture: ${when}, ${stateName(series, picture.row)}.`;
}

const redraw = () => Promise.all([drawMap(choice), drawCharts(choice)]);

function choose(series, row) {
  if (series !== choice.series) {
    chartsRange = null;
    showSeries(series);
  }
  const pictured = series.moments.map((moment) => moment.row);
  choice = { series, row, picture: series.moments[nearest(pictured, row)] };
  showMoment(choice);
  showPictures(choice);
  return redraw();
}

function switchTo(other) {
  const { series, row } = choice;
  choose(
    other,
    series.timed && other.timed
      ? nearest(other.x, series.startS - other.startS + series.x[row])
      : 0,
  );
}

/** The row of the next picture in a direction; with no pictures, the next row. */
function neighbour(direction) {
  const { series, row } = choice;
  if (!series.moments.length) return row + direction in series.state ? row + direction : undefined;
  const rows = series.moments
    .map((moment) => moment.row)
    .filter((at) => (at - row) * direction > 0);
  return rows.at(direction > 0 ? 0 : -1);
}

function step(direction) {
  const row = neighbour(direction);
  if (row !== undefined) choose(choice.series, row);
}

/** The start of the next run of frames with a reason, from the beginning if none is left. */
function chooseNext(reason) {
  const { series, row } = choice;
  const has = (i) => series.reason[i] === reason && series.state[i] !== GOOD;
  const startAfter = (after) =>
    series.state.findIndex((_, i) => i > after && has(i) && !has(i - 1));
  choose(series, Math.max(startAfter(row), 0) || startAfter(-1));
}

const painted = () =>
  new Promise((resolve) =>
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))),
  );

async function start() {
  const parsed = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  document.title = byId("title").textContent = report.title;
  await plotlyLoaded;
  const credits = [`uav_vloc ${report.version}`, `plotly.js ${Plotly.version}`, ...report.credits];
  byId("footer").textContent = ["North is up, and ellipses hold 95%", ...credits].join(" · ");
  const [series] = report.series;
  const firstMatch = series.moments.find((moment) => moment.map)?.row;
  await choose(series, firstMatch ?? Math.max(series.state.indexOf(GOOD), 0));
  listenToMap(choose, redraw);
  listenToCharts(
    () => choice.series.x[choice.row],
    (x) => choose(choice.series, nearest(choice.series.x, x)),
    redraw,
  );
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  addEventListener("keydown", ({ key, altKey }) => {
    if (!altKey && (key === "ArrowLeft" || key === "ArrowRight"))
      step(key === "ArrowLeft" ? -1 : 1);
  });
  addEventListener("resize", redraw);
  document.body.dataset.drawnMs = await painted();
  await parsed;
  showPictures(choice);
  document.body.dataset.readyMs = await painted();
}

start();
