// What is drawn over the map: the examples, the open question, and the keyboard's cursor.

const RADIUS = 6;
const UNANSWERED = "#0000";

export function drawMarks(context, camera, { examples, marks, selected, question, showsCursor }) {
  const colourOf = (mark) => examples.classes[mark.class]?.colour ?? UNANSWERED;
  const onView = (all) => all.flatMap((mark) => {
    const [left, top] = centreOf(camera, mark.pixel);
    const isInside = left > -20 && top > -20 && left < camera.width + 20 && top < camera.height + 20;
    return isInside && mark.pixel[0] === camera.plane ? [[mark, left, top]] : [];
  });

  for (const outline of examples.outlines) {
    context.beginPath();
    for (const vertex of outline.line) context.lineTo(...camera.toScreen(...vertex));
    stroke(context, colourOf(outline), 2);
  }
  for (const [mark, left, top] of onView(examples.readOnly)) {
    dot(context, left, top, RADIUS / 2, colourOf(mark));
  }
  for (const [mark, left, top] of onView(marks)) {
    // A mark would hide the very pixel that is asked about.
    if (String(mark.pixel) === String(question?.pixel)) continue;
    dot(context, left, top, mark.key === selected?.key ? RADIUS * 1.7 : RADIUS, colourOf(mark));
  }
  if (question?.pixel?.[0] === camera.plane) cross(context, camera, question.pixel, "#ffe600");
  else if (showsCursor) cross(context, camera, camera.pixelAt(...camera.centre), "#fff");
}

/** The nearest of the points within `reach` screen pixels. */
export function markAt(camera, points, [left, top], reach = RADIUS + 2) {
  let nearest = null;
  for (const point of points) {
    const [x, y] = centreOf(camera, point.pixel);
    const distance = Math.hypot(x - left, y - top);
    if (distance <= reach && point.pixel[0] === camera.plane) [nearest, reach] = [point, distance];
  }
  return nearest;
}

function centreOf(camera, [, row, column]) {
  return camera.toScreen(column + 0.5, row + 0.5);
}

function dot(context, left, top, radius, colour) {
  context.beginPath();
  context.arc(left, top, radius, 0, 2 * Math.PI);
  context.fillStyle = colour;
  context.fill();
  stroke(context, "#fff", radius / 4);
}

function cross(context, camera, pixel, colour) {
  const [left, top] = centreOf(camera, pixel);
  const half = Math.max(camera.zoom / 2 + 2, 5);
  context.beginPath();
  context.rect(left - half, top - half, 2 * half, 2 * half);
  for (const [x, y] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
    context.moveTo(left + x * (half + 8), top + y * (half + 8));
    context.lineTo(left + x * (half + 30), top + y * (half + 30));
  }
  stroke(context, colour, 2);
}

/** With a dark edge, so that it shows on any ground. */
function stroke(context, colour, width) {
  for (const [strokeStyle, lineWidth] of [["#000a", width + 2], [colour, width]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }
}
