"use strict";

const OUTLINES = [
  { colour: "#ffffff", dash: [] },
  { colour: "#ff5c39", dash: [14, 9] },
];
const SHADES = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]]; // viridis
const radians = (degrees) => (degrees * Math.PI) / 180;
const latest = (changes, step) => changes.findLast((change) => change.step <= step);

function colourOf(shade, opacity) {
  if (shade === null) return "rgba(0, 0, 0, 0.6)";
  const place = shade * (SHADES.length - 1), low = Math.min(Math.floor(place), SHADES.length - 2);
  const mixed = SHADES[low].map((value, i) => value + (SHADES[low + 1][i] - value) * (place - low));
  return `rgba(${mixed.map(Math.round).join(", ")}, ${opacity})`;
}

// The viewport's edge, in fractions of the picture. x is forward, y right and z down.
function edgeOf(poseDeg, fovDeg) {
  const [yaw, pitch, roll] = poseDeg.map(radians);
  const [across, down] = fovDeg.map((side) => Math.tan(radians(side) / 2));
  const turn = (a, b, by) => [a * Math.cos(by) - b * Math.sin(by), a * Math.sin(by) + b * Math.cos(by)];
  return Array.from({ length: 241 }, (_, i) => {
    const [u, v] = turn(1, 0, (i * Math.PI) / 120), reach = Math.max(Math.abs(u), Math.abs(v));
    let x = 1, y = (u / reach) * across, z = (v / reach) * down;
    [y, z] = turn(y, z, roll);
    [z, x] = turn(z, x, pitch);
    [x, y] = turn(x, y, yaw);
    return [Math.atan2(y, x) / (2 * Math.PI) + 0.5, Math.atan2(z, Math.hypot(x, y)) / Math.PI + 0.5];
  });
}

function drawTiles(pen, scene, tiles, opacity) {
  const across = pen.canvas.width / Math.max(...scene.regions.map(([x, , width]) => x + width));
  const down = pen.canvas.height / Math.max(...scene.regions.map(([, y, , height]) => y + height));
  const boxes = scene.regions.map((region) => region.map((pixels, i) => pixels * (i % 2 ? down : across)));
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", strokeStyle: "#0009" });
  pen.font = `600 ${Math.min(22, ...boxes.map((box) => box[2] / 3.5))}px system-ui`;
  tiles.shades.forEach((shade, tile) => {
    const box = boxes[tile];
    const label = [tiles.labels[tile], box[0] + box[2] / 2, box[1] + box[3] / 2];
    Object.assign(pen, { fillStyle: colourOf(shade, opacity), lineWidth: 1 });
    pen.fillRect(...box);
    pen.strokeRect(...box);
    Object.assign(pen, { fillStyle: "white", lineWidth: 4 });
    pen.strokeText(...label);
    pen.fillText(...label);
  });
}

function drawEdge(pen, points, { colour, dash }) {
  pen.save();
  pen.beginPath();
  points.forEach(([x, y], i) => {
    const crossesSeam = i === 0 || Math.abs(x - points[i - 1][0]) > 0.5;
    pen[crossesSeam ? "moveTo" : "lineTo"](x * pen.canvas.width, y * pen.canvas.height);
  });
  pen.setLineDash(dash);
  Object.assign(pen, { strokeStyle: colour, lineWidth: 5, shadowColor: "black", shadowBlur: 4 }).stroke();
  pen.restore();
}

function showSphere(root) {
  const scene = JSON.parse(root.querySelector("script").textContent);
  const [canvas, button, slider, choice, caption, legend] = [
    "canvas", "button", "input", "select", "output", ".legend",
  ].map((selector) => root.querySelector(selector));
  const pen = canvas.getContext("2d"), outlines = scene.outlines ?? [];
  const pictures = (scene.pictures ?? []).map(({ step, url }) => ({
    step, image: Object.assign(new Image(), { onload: draw, src: url }),
  }));
  let timer = null;

  function draw() {
    const step = slider.valueAsNumber, image = latest(pictures, step)?.image;
    Object.assign(pen, { fillStyle: "#555" }).fillRect(0, 0, canvas.width, canvas.height);
    if (image?.complete) pen.drawImage(image, 0, 0, canvas.width, canvas.height);
    const track = scene.tracks[choice?.selectedIndex ?? 0];
    drawTiles(pen, scene, latest(track.changes, step), image ? 0.4 : 1);
    const edges = outlines.map((each, i) => [edgeOf(each.poses_deg[step], scene.fov_deg), OUTLINES[i]]);
    edges.reverse().forEach((edge) => drawEdge(pen, ...edge));
    caption.textContent = scene.captions[step];
  }

  function playOrPause() {
    timer = timer ? clearInterval(timer) : setInterval(() => {
      slider.value = (slider.valueAsNumber + 1) % scene.captions.length;
      draw();
    }, 1000 * scene.step_s);
    button.textContent = timer ? "Pause" : "Play";
  }

  legend.append(`. ${scene.legend}`);
  outlines.forEach((each, i) => {
    const key = Object.assign(document.createElement("span"), { className: "key" });
    Object.assign(key.style, { background: OUTLINES[i].colour, outline: "1px solid #888" });
    legend.append(key, each.name);
  });
  slider.max = scene.captions.length - 1;
  root.addEventListener("input", draw);
  button.addEventListener("click", playOrPause);
  draw();
}

document.querySelectorAll(".sphere").forEach(showSphere);
