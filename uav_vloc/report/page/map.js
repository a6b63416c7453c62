// The map. Only what the present view can show is drawn, so a long flight costs no more.

const mapPlot = byId("map");
const ELLIPSE_SPACING_PX = 30;
const MOST_PATH_POINTS = 12000;
let mapView = null; // east and north of the middle, and metres a pixel; null fits the flight

function fittedView() {
  const [[west, south], [east, north]] = report.view;
  const pixelM = Math.max(
    (east - west) / mapPlot.clientWidth,
    (north - south) / mapPlot.clientHeight,
  );
  return { east: (west + east) / 2, north: (south + north) / 2, pixelM };
}

const reachM = (view) =>
  [mapPlot.clientWidth, mapPlot.clientHeight].map((px) => (px * view.pixelM) / 2);

/** A line through the rows that `wanted` accepts, ever coarser outside the view. */
function path(east, north, view, wanted = () => true, stepPx = 2) {
  const [x, y] = [[], []];
  const [acrossM, upM] = reachM(view);
  const drawn = (i) => east[i] === east[i] && wanted(i);
  const apartM = (i, j) => Math.abs(east[i] - east[j]) + Math.abs(north[i] - north[j]);
  let [last, end] = [-1, -1]; // the last row that was kept, and that was seen
  for (let i = 0; i < east.length; i++) {
    if (!drawn(i)) continue;
    const outsideM = Math.max(
      Math.abs(east[i] - view.east) - acrossM,
      Math.abs(north[i] - view.north) - upM,
    );
    const stepM = Math.max(stepPx * view.pixelM, outsideM / 4);
    if (end >= 0 && end < i - 1 && apartM(i, end) >= stepM) {
      x.push(east[end], null);
      y.push(north[end], null);
    }
    if (last < 0 || apartM(i, last) >= stepM || x.at(-1) === null || i === east.length - 1) {
      x.push(east[i]);
      y.push(north[i]);
      last = i;
    }
    end = i;
  }
  return x.length > MOST_PATH_POINTS ? path(east, north, view, wanted, 2 * stepPx) : { x, y };
}

/** Rows in view that `wanted` accepts, one to a cell of the screen. */
function spaced({ east, north }, view, cellPx, wanted = () => true) {
  const [rows, taken] = [[], new Set()];
  const [acrossM, upM] = reachM(view);
  const cellM = cellPx * view.pixelM;
  let last = -1;
  for (let i = 0; i < east.length; i++) {
    const x = east[i] - view.east;
    const y = north[i] - view.north;
    if (!(Math.abs(x) < acrossM && Math.abs(y) < upM && wanted(i))) continue;
    const cell = Math.floor(x / cellM) * 4096 + Math.floor(y / cellM);
    if (taken.has(cell)) continue;
    if (last >= 0 && Math.hypot(east[i] - east[last], north[i] - north[last]) < cellM) continue;
    taken.add(cell);
    rows.push((last = i));
  }
  return rows;
}

/** 95% ellipses. Across a map, true north and the grid's differ too little to see. */
function ellipses(series, rows) {
  const [x, y] = [[], []];
  for (const i of series.sigma_m ? rows : []) {
    const a = Math.sqrt(series.ee[i]);
    const b = series.en[i] / a;
    const c = Math.sqrt(series.nn[i] - b * b);
    for (let step = 0; step <= 24; step++) {
      const angle = (step * Math.PI) / 12;
      const [u, v] = [Math.cos(angle), Math.sin(angle)].map((t) => t * Math.sqrt(report.ellipse95));
      x.push(series.east[i] + a * u);
      y.push(series.north[i] + b * u + c * v);
    }
    x.push(null);
    y.push(null);
  }
  return { x, y };
}

const stroke = (name, points, color, width, dash) => ({
  name,
  ...points,
  mode: "lines",
  line: { color, width, dash },
});
const dots = (name, series, rows, marker) => ({
  name,
  x: rows.map((i) => series.east[i]),
  y: rows.map((i) => series.north[i]),
  mode: "markers",
  marker,
});

function flightTraces(view) {
  const traces = [];
  for (const series of report.series) {
    const { east, north, state } = series;
    if (series.gnss_east)
      traces.push(stroke("GNSS", path(series.gnss_east, series.gnss_north, view), "white", 4.5));
    if (!east) continue;
    const [name, color] =
      series.kind === "tracker" ? ["target", colour("target")] : ["fix", "#1fd3f9"];
    const rows = spaced(series, view, ELLIPSE_SPACING_PX);
    traces.push(stroke(name, path(east, north, view), color, 2.5));
    if (state.includes(COAST)) {
      const coasting = (i) => state[i] === COAST || state[i + 1] === COAST;
      traces.push(stroke("coast", path(east, north, view, coasting), colour("coast"), 3));
    }
    const fixed = rows.filter((i) => state[i] !== COAST);
    const coasted = rows.filter((i) => state[i] === COAST);
    const ends = rows.filter((i) => !(state[i + 1] < LOST));
    traces.push(
      stroke("", ellipses(series, fixed), color, 1.2),
      stroke("", ellipses(series, coasted), colour("coast"), 1.2),
      dots("", series, ends, { color, size: 5 }),
    );
    const isFalse = (i) => state[i] === GOOD && series.error_m[i] > report.falseFixM;
    if (series.error_m?.some((_, i) => isFalse(i))) {
      const marker = {
        color: colour("lost"),
        size: 11,
        symbol: "x",
        line: { color: "white", width: 1 },
      };
      traces.push(dots("false fix", series, spaced(series, view, 12, isFalse), marker));
    }
  }
  return traces;
}

function choiceTraces({ series, row, picture }) {
  if (!series.east) return [];
  const outline =
    picture?.row === row && picture.outline ? [...picture.outline, picture.outline[0]] : [];
  return [
    stroke("", { x: outline.map(([x]) => x), y: outline.map(([, y]) => y) }, "white", 1.5, "dot"),
    stroke("", ellipses(series, [row]), "white", 2),
    dots("", series, [row], { color: colour("ink"), size: 10, line: { color: "white", width: 2 } }),
  ];
}

let flightDrawn = {};

function drawMap(choice) {
  const view = mapView ?? fittedView();
  const [acrossM, upM] = reachM(view);
  const key = JSON.stringify([view, acrossM, upM]);
  if (flightDrawn.key !== key) flightDrawn = { key, traces: flightTraces(view) };
  const axis = (middle, reach) => ({ range: [middle - reach, middle + reach], visible: false });
  const layout = {
    xaxis: axis(view.east, acrossM),
    yaxis: axis(view.north, upM),
    images: report.backdrop
      ? [
          {
            ...report.backdrop,
            xref: "x",
            yref: "y",
            sizing: "stretch",
            layer: "below",
            opacity: 0.8,
          },
        ]
      : [],
    width: mapPlot.clientWidth,
    height: mapPlot.clientHeight,
    margin: { l: 0, r: 0, t: 0, b: 0 },
    paper_bgcolor: "#0000",
    plot_bgcolor: "#0000",
    dragmode: "pan",
    hovermode: false,
    showlegend: false,
  };
  const named = flightDrawn.traces.filter((trace) => trace.name);
  showKey(
    byId("map-key"),
    named.map((trace) => [trace.name, (trace.line ?? trace.marker).color]),
  );
  drawScale(view.pixelM);
  const traces = [...flightDrawn.traces, ...choiceTraces(choice)];
  return Plotly.react(mapPlot, traces, layout, { ...PLOT_CONFIG, scrollZoom: true });
}

function drawScale(pixelM) {
  const unit = 10 ** Math.floor(Math.log10(130 * pixelM));
  const metres = unit * [5, 2, 1].find((factor) => factor * unit <= 130 * pixelM);
  byId("scale").textContent = metres < 1000 ? `${+metres.toPrecision(1)} m` : `${metres / 1000} km`;
  byId("scale").style.width = `${metres / pixelM}px`;
}

function listenToMap(choose, redraw) {
  const look = (view) => {
    mapView = view;
    redraw();
  };
  const zoom = (factor) => () => {
    const view = mapView ?? fittedView();
    look({ ...view, pixelM: view.pixelM * factor });
  };
  byId("zoom-in").onclick = zoom(0.5);
  byId("zoom-out").onclick = zoom(2);
  byId("fit").onclick = () => look(null);
  mapPlot.on("plotly_relayout", () => {
    const [[west, east], [south, north]] = [mapPlot.layout.xaxis.range, mapPlot.layout.yaxis.range];
    look({
      east: (west + east) / 2,
      north: (south + north) / 2,
      pixelM: (east - west) / mapPlot.clientWidth,
    });
  });
  onTap(mapPlot, (x, y) => {
    const view = mapView ?? fittedView();
    const east = view.east + (x - mapPlot.clientWidth / 2) * view.pixelM;
    const north = view.north - (y - mapPlot.clientHeight / 2) * view.pixelM;
    let best = { apartM: 40 * view.pixelM };
    for (const series of report.series) {
      series.east?.forEach((at, row) => {
        const apartM = Math.hypot(at - east, series.north[row] - north);
        if (apartM < best.apartM) best = { apartM, series, row };
      });
    }
    if (best.series) choose(best.series, best.row);
  });
}
