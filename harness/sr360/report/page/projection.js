// Draws a perspective view of a panorama. A page opened from disk may draw its pictures but not read them, which rules
// out WebGL. So the view is tiled, and each tile is filled through the affine map that fits it to a fifth of a pixel.
const LARGEST_TILE = 32;
const LARGEST_ERROR = 0.2;

function drawView(context, picture, { yaw, pitch, field }) {
  const { width, height } = context.canvas;
  const [columns, rows] = [picture.naturalWidth, picture.naturalHeight];
  const focal = width / 2 / Math.tan(field / 2);
  const [cos, sin] = [Math.cos(pitch), Math.sin(pitch)];
  const pattern = context.createPattern(picture, "repeat");

  // The panorama's position under a point of the view, in the turn that is nearest to the column `near`.
  const source = (x, y, near) => {
    const [right, up] = [(x - width / 2) / focal, (height / 2 - y) / focal];
    const [rise, ahead] = [up * cos + sin, cos - up * sin];
    const u = (0.5 + (Math.atan2(right, ahead) + yaw) / (2 * Math.PI)) * columns;
    const v = (0.5 - Math.atan2(rise, Math.hypot(right, ahead)) / Math.PI) * rows;
    return [u - columns * Math.round((u - (near ?? u)) / columns), Math.min(Math.max(v, 0.5), rows - 0.5)];
  };

  const tile = (x, y, side) => {
    const [cx, cy, step] = [x + side / 2, y + side / 2, 0.01];
    const [u, v] = source(cx, cy);
    const [[ux, vx], [uy, vy]] = [source(cx + step, cy, u), source(cx, cy + step, u)];
    const slopes = [ux - u, vx - v, uy - u, vy - v].map((change) => change / step);
    const toView = new DOMMatrix([...slopes, u, v]).translateSelf(-cx, -cy).invertSelf();
    const strays = (px, py) => {
      const [pu, pv] = source(px, py, u);
      const { a, b, c, d, e, f } = toView;
      return !(Math.hypot(a * pu + c * pv + e - px, b * pu + d * pv + f - py) < LARGEST_ERROR);
    };
    if (side > 1 && (strays(x, y) || strays(x + side, y))) {
      for (const dy of [0, side / 2]) for (const dx of [0, side / 2]) tile(x + dx, y + dy, side / 2);
      return;
    }
    // Within half a row of a pole the map is flat, and has no inverse.
    pattern.setTransform(isNaN(toView.a) ? new DOMMatrix([1, 0, 0, 1, cx - u, cy - v]) : toView);
    context.fillStyle = pattern;
    context.fillRect(x, y, side, side);
  };

  for (let y = 0; y < height; y += LARGEST_TILE) for (let x = 0; x < width; x += LARGEST_TILE) tile(x, y, LARGEST_TILE);
}
