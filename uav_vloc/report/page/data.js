// The data that document.py packed, and what the map and the charts share.

const report = JSON.parse(byId("data").textContent);
const [GOOD, COAST, LOST] = [0, 1, 2];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const STATE_COLOURS = ["good", "coast", "lost"].map(colour);
const PLOT_CONFIG = { displayModeBar: false, showTips: false, doubleClick: false };

const jpegAddress = (id) => (base64(id) ? `data:image/jpeg;base64,${base64(id)}` : "");

const unpack = (id, type) =>
  new { f8: Float64Array, f4: Float32Array, u1: Uint8Array }[type](bytes(id).buffer);

// A column with no value at all is absent.
for (const series of report.series) {
  for (const [name, type] of Object.entries(series.columns)) {
    series[name] = unpack(`${series.kind}-${name}`, type);
  }
  const { ee, en, nn } = series;
  if (ee && en && nn) {
    series.sigma_m = ee.map((_, i) =>
      Math.sqrt((ee[i] + nn[i]) / 2 + Math.sqrt((ee[i] - nn[i]) ** 2 / 4 + en[i] ** 2)),
    );
  }
  series.length = series.state.length;
  const steps = series.x.subarray(1).map((x, i) => x - series.x[i]);
  series.step = steps.sort()[steps.length >> 1] || 1; // the usual one
  series.timed = series.startS !== null;
}

/** The index of the value nearest to `wanted`, of values that never fall. */
function nearest(values, wanted) {
  let [low, high] = [0, values.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (values[middle] < wanted) low = middle;
    else high = middle;
  }
  return wanted - values[low] <= values[high] - wanted ? low : high;
}

function showKey(list, entries) {
  const swatch = (fill) => element("i", { style: `background: ${fill}` });
  list.replaceChildren(...entries.map(([name, fill]) => element("li", {}, swatch(fill), name)));
}

/** Calls `act(x, y)`, in the plot's pixels, for a click or a tap that is no drag.
 *
 * Plotly's own clicks find only the points that are drawn, and those are thinned.
 */
function onTap(plot, act) {
  plot.addEventListener("pointerdown", (down) => {
    const released = (up) => {
      if (down.button || Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) > 6)
        return;
      const box = plot.getBoundingClientRect();
      setTimeout(act, 0, up.clientX - box.left, up.clientY - box.top);
    };
    addEventListener("pointerup", released, { once: true });
  });
}
