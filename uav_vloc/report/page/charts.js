// State, error, uncertainty and latency over time. Thinning keeps each stretch's extremes.

const chartsPlot = byId("charts");
const CHART_MARGIN = { l: 46, r: 8, t: 0, b: 42 };
const [STRIP_PX, PANEL_PX, HEADING_PX] = [18, 84, 30];
const STRETCHES = 300;
const PANELS = [
  ["error_m", "Error against GNSS", "m"],
  ["sigma_m", "Uncertainty, one sigma", "m"],
  ["score", "Tracker's score", ""],
  ["latency_ms", "Latency", "ms"],
];
let chartsRange = null; // null shows all

/** The rows in a range as stretches, which end early where no frames came for a time. */
function stretches(series, [from, to]) {
  const { x, length, step } = series;
  const [first, last] = [
    Math.max(nearest(x, from) - 1, 0),
    Math.min(nearest(x, to) + 1, length - 1),
  ];
  const most = Math.ceil((last - first + 1) / STRETCHES);
  const gap = Math.max(5 * step, (to - from) / STRETCHES);
  const found = [];
  for (let start = first, i = first; i <= last; i++) {
    const broken = !(x[i + 1] - x[i] <= gap);
    if (broken || i === last || i - start + 1 === most) {
      found.push({ start, end: i + 1, until: broken ? x[i] + step : x[i + 1], broken });
      start = i + 1;
    }
  }
  return found;
}

/** Each state's share of each stretch, stacked. */
function stripTraces(series, parts) {
  return [LOST, COAST, GOOD].map((top) => {
    const [x, y] = [[], []];
    for (const { start, end, until } of parts) {
      const share =
        series.state.subarray(start, end).filter((state) => state <= top).length / (end - start);
      x.push(series.x[start], series.x[start], until, until);
      y.push(0, share, share, 0);
    }
    return {
      x,
      y,
      mode: "none",
      line: { simplify: false },
      fill: "tozeroy",
      fillcolor: STATE_COLOURS[top],
      hoverinfo: "skip",
    };
  });
}

/** Each stretch's mean, least and greatest value, in runs with no hole. */
function runsOf(series, parts, values) {
  const runs = [[]];
  for (const { start, end, broken } of parts) {
    let [low, high, sum, at, count] = [Infinity, -Infinity, 0, 0, 0];
    for (let i = start; i < end; i++) {
      if (Number.isNaN(values[i])) continue;
      low = Math.min(low, values[i]);
      high = Math.max(high, values[i]);
      sum += values[i];
      at += series.x[i];
      count++;
    }
    if (count) runs.at(-1).push({ x: at / count, mean: sum / count, low, high });
    if (broken || !count) runs.push([]);
  }
  return runs.filter((run) => run.length);
}

function lineTraces(series, parts, [name, , unit], yaxis) {
  const runs = runsOf(series, parts, series[name]);
  const joined = (along) => {
    const points = runs.flatMap((run) => [...along(run), [null, null]]);
    return { x: points.map(([x]) => x), y: points.map(([, y]) => y), yaxis, mode: "lines" };
  };
  const side = (run, key) => run.map((part) => [part.x, part[key]]);
  const [color, pale] = ["#2b5d9b", "#bdd0e8"];
  const band = joined((run) => [...side(run, "high"), ...side(run, "low").reverse()]);
  const alone = joined((run) => (run.length === 1 ? side(run, "mean") : []));
  const hovertemplate = `%{y:.2f} ${unit}<extra></extra>`;
  return [
    {
      ...band,
      name,
      fill: "toself",
      fillcolor: pale,
      line: { color: pale, width: 1 },
      hoverinfo: "skip",
    },
    { ...joined((run) => side(run, "mean")), hovertemplate, line: { color, width: 1.4 } },
    { ...alone, hoverinfo: "skip", mode: "markers", marker: { color, size: 4 } },
  ];
}

let chartsDrawn = {};

function drawCharts({ series, row }) {
  const range = chartsRange ?? [0, series.x.at(-1) + series.step];
  const panels = PANELS.filter(([name]) => series[name]);
  const key = JSON.stringify([series.kind, range]);
  if (chartsDrawn.key !== key) {
    const parts = stretches(series, range);
    const lines = panels.flatMap((panel, index) =>
      lineTraces(series, parts, panel, `y${index + 2}`),
    );
    chartsDrawn = { key, traces: [...stripTraces(series, parts), ...lines] };
  }
  const innerPx = HEADING_PX + STRIP_PX + panels.length * (HEADING_PX + PANEL_PX);
  const grid = { gridcolor: "#edf0f4", zeroline: false, automargin: false, ticklabelstandoff: 4 };
  const at = series.x[row];
  const layout = {
    xaxis: {
      ...grid,
      range: [...range],
      anchor: panels.length ? `y${panels.length + 1}` : "y",
      title: { text: series.timed ? "seconds from the first frame" : "row", font: { size: 12 } },
      hoverformat: ".2~f",
    },
    annotations: [],
    shapes: [
      {
        type: "line",
        x0: at,
        x1: at,
        yref: "paper",
        y0: 0,
        y1: 1 - (HEADING_PX - 4) / innerPx,
        line: { color: colour("ink"), width: 1, dash: "dot" },
      },
    ],
    width: chartsPlot.clientWidth,
    height: innerPx + CHART_MARGIN.b,
    margin: CHART_MARGIN,
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("faint") },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page
    hovermode: "x",
    showlegend: false,
  };
  const states = Object.entries(series.states).map(
    ([state, name]) => `<span style="color: ${STATE_COLOURS[state]}">■</span> ${name}`,
  );
  const headings = [
    `State   ${states.join("  ")}`,
    ...panels.map(([, text, unit]) => (unit ? `${text} (${unit})` : text)),
  ];
  let topPx = innerPx;
  headings.forEach((text, index) => {
    const heightPx = index ? PANEL_PX : STRIP_PX;
    topPx -= HEADING_PX;
    const place = {
      xref: "paper",
      yref: "paper",
      x: 0,
      y: topPx / innerPx,
      xanchor: "left",
      yanchor: "bottom",
    };
    layout.annotations.push({
      text,
      ...place,
      showarrow: false,
      font: { size: 12, color: colour("ink") },
    });
    const domain = [(topPx - heightPx) / innerPx, topPx / innerPx];
    const scale = index ? { rangemode: "tozero", nticks: 4 } : { range: [0, 1], visible: false };
    layout[`yaxis${index ? index + 1 : ""}`] = { ...grid, ...scale, domain, fixedrange: true };
    topPx -= heightPx;
  });
  byId("whole").disabled = !chartsRange;
  return Plotly.react(chartsPlot, [...chartsDrawn.traces], layout, PLOT_CONFIG);
}

function listenToCharts(chosenX, chooseAt, redraw) {
  const look = (range) => {
    chartsRange = range;
    redraw();
  };
  byId("whole").onclick = () => look(null);
  byId("closer").onclick = () => {
    const [from, to] = chartsPlot.layout.xaxis.range;
    const start = Math.max(0, chosenX() - (to - from) / 8);
    look([start, start + (to - from) / 4]);
  };
  chartsPlot.on("plotly_relayout", (change) => {
    if (Object.keys(change).some((name) => name.startsWith("xaxis.range")))
      look([...chartsPlot.layout.xaxis.range]);
  });
  onTap(chartsPlot, (x) => {
    const [from, to] = chartsPlot.layout.xaxis.range;
    chooseAt(
      from +
        ((to - from) * (x - CHART_MARGIN.l)) /
          (chartsPlot.clientWidth - CHART_MARGIN.l - CHART_MARGIN.r),
    );
  });
}
