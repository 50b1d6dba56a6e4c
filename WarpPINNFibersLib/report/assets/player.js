// Plays the cine. Each view's image is a column of square tiles, one per frame; player.py packs the contours.
(() => {
  const CYCLE_DURATION_MS = 1400;
  const SELECTED_COLOUR = "#ff5ec4";
  const player = document.getElementById("player");
  const { labels, styles, segments, views } = JSON.parse(player.querySelector("script").textContent);
  const [playButton, slider, frameLabel, contoursCheckbox, allSlicesCheckbox] = [
    "[name=play]", "[type=range]", "output", "[name=contours]", "[name=all-slices]",
  ].map((selector) => player.querySelector(selector));
  let timer = null;

  player.querySelectorAll("canvas").forEach((canvas, viewIndex) => {
    const view = views[viewIndex];
    const bytes = Uint8Array.from(atob(view.contours), (character) => character.charCodeAt(0));
    const tileImage = Object.assign(new Image(), { src: view.image, onload: () => drawView(view) });
    Object.assign(view, { canvas, tileImage, packedPoints: new DataView(bytes.buffer) });
    new ResizeObserver(() => drawView(view)).observe(canvas);
  });

  // Returns one frame's contours as a stroke per colour, followed by the stroke of the selected segment.
  function buildStrokes(view, row, size) {
    const strokesByColour = new Map();
    const selectedStroke = { path: new Path2D(), colour: SELECTED_COLOUR, width: 3 };
    let previousPoint = null;
    for (let index = view.rows[row]; index < view.rows[row + 1]; index++) {
      const word = view.packedPoints.getUint32(4 * index, true);
      const point = [word & 1023, (word >> 10) & 1023].map((value) => (value * size) / 1023);
      const isStart = (word >> 20) & 1;
      const pointCode = word >>> 21;
      if (!isStart) {
        const [colour, isDashed] = styles[pointCode];
        if (!strokesByColour.has(colour)) {
          strokesByColour.set(colour, { path: new Path2D(), colour, isDashed, width: 1 });
        }
        const isSelected = (segments[pointCode & ~1] ?? null) === document.body.dataset.selected;
        const stroke = isSelected ? selectedStroke : strokesByColour.get(colour);
        if (stroke.end !== previousPoint) stroke.path.moveTo(...previousPoint);
        stroke.path.lineTo(...point);
        stroke.end = point;
      }
      previousPoint = point;
    }
    return [...strokesByColour.values(), selectedStroke];
  }

  function drawView(view) {
    const { canvas, tileImage } = view;
    const size = Math.round(canvas.clientWidth * devicePixelRatio);
    if (!size || !tileImage.naturalWidth) return;
    canvas.width = canvas.height = size;
    const [row, tileSize, context] = [slider.valueAsNumber, tileImage.naturalWidth, canvas.getContext("2d")];
    const baseWidth = Math.max(devicePixelRatio, size / 200);
    context.imageSmoothingQuality = "high";
    context.lineJoin = "round";
    context.drawImage(tileImage, 0, row * tileSize, tileSize, tileSize, 0, 0, size, size);
    for (const { path, colour, isDashed, width } of contoursCheckbox.checked ? buildStrokes(view, row, size) : []) {
      Object.assign(context, { strokeStyle: colour, lineWidth: baseWidth * width });
      context.setLineDash(isDashed ? [3 * baseWidth, 2 * baseWidth] : []);
      context.stroke(path);
    }
  }

  function showRow(row = slider.valueAsNumber) {
    slider.value = (row + labels.length) % labels.length;
    frameLabel.textContent = labels[slider.valueAsNumber];
    player.classList.toggle("all-slices", Boolean(allSlicesCheckbox?.checked));
    views.forEach(drawView);
  }

  function setPlaying(isPlaying) {
    clearInterval(timer);
    timer = isPlaying ? setInterval(() => showRow(slider.valueAsNumber + 1), CYCLE_DURATION_MS / labels.length) : null;
    playButton.textContent = isPlaying ? "Pause" : "Play";
  }

  function pauseAtRow(row) {
    setPlaying(false);
    showRow(row);
  }

  playButton.addEventListener("click", () => setPlaying(timer === null));
  slider.addEventListener("input", () => pauseAtRow(slider.valueAsNumber));
  for (const seekButton of player.querySelectorAll("[data-step], [data-row]")) {
    const { step, row } = seekButton.dataset;
    seekButton.addEventListener("click", () => pauseAtRow(step ? slider.valueAsNumber + Number(step) : Number(row)));
  }
  player.addEventListener("change", () => showRow());
  // After back navigation, the browser may have restored previous values into the controls.
  for (const eventType of ["pageshow", "segmentselect"]) addEventListener(eventType, () => showRow());
  setPlaying(!matchMedia("(prefers-reduced-motion: reduce)").matches);
})();
