// Runs first. A script with an address is compiled on another core while the page is still read.

const byId = (id) => document.getElementById(id);
const base64 = (id) => byId(id)?.dataset.base64;

// The second is for browsers from before 2025.
const bytes = (id) => Uint8Array.fromBase64?.(base64(id)) ?? bytesOf(atob(base64(id)));
const bytesOf = (letters) => new Uint8Array(letters.length).map((_, i) => letters.charCodeAt(i));

/** Strings among `children` become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const plotlyLoaded = new Promise((onload) => {
  const file = new Blob([bytes("plotly")], { type: "text/javascript;charset=utf-8" });
  document.head.append(element("script", { src: URL.createObjectURL(file), onload }));
});
