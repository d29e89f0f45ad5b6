// Places federates on a grid, upstream to the left, in time linear in the graph's size.

export const CELL = { width: 250, height: 104 };

// The order in which a depth-first search finishes them. Only edges that close a cycle lead to a later one.
function finishOrder(outputs, inputs) {
  const seen = new Uint8Array(outputs.length);
  const order = [];
  const ids = [...outputs.keys()];
  for (const root of [...ids.filter((id) => !inputs[id].length), ...ids]) {
    if (seen[root]) continue;
    seen[root] = 1;
    const stack = [[root, 0]];
    while (stack.length) {
      const top = stack.at(-1);
      const next = outputs[top[0]][top[1]++];
      if (next === undefined) order.push(stack.pop()[0]);
      else if (!seen[next]) {
        seen[next] = 1;
        stack.push([next, 0]);
      }
    }
  }
  return order;
}

// Each layer is sorted by where its inputs come from, which untangles most edges.
function layersOf(count, connections) {
  const outputs = Array.from({ length: count }, () => []);
  const inputs = Array.from({ length: count }, () => []);
  for (const [from, to] of connections) {
    outputs[from].push(to);
    inputs[to].push(from);
  }
  const depth = new Int32Array(count).fill(-1);
  for (const id of finishOrder(outputs, inputs).reverse()) {
    depth[id] = inputs[id].reduce((deepest, from) => Math.max(deepest, depth[from] + 1), 0);
  }
  const layers = [];
  depth.forEach((layer, id) => (layers[layer] ??= []).push(id));
  const height = new Float64Array(count);
  for (const layer of layers) {
    for (const id of layer) {
      const earlier = inputs[id].filter((from) => depth[from] < depth[id]);
      height[id] = earlier.reduce((sum, from) => sum + height[from] / earlier.length, 0);
    }
    layer.sort((a, b) => height[a] - height[b] || a - b);
    layer.forEach((id, place) => (height[id] = (place + 0.5) / layer.length));
  }
  return layers;
}

// Tall layers are split into columns, and a long row of columns winds back and forth in bands.
function arrange(layers, rows, bandLength) {
  const columns = layers.flatMap((layer) => {
    const parts = Math.ceil(layer.length / rows);
    const dealt = Array.from({ length: parts }, () => []);
    layer.forEach((id, place) => dealt[place % parts].push(id));
    return dealt;
  });
  const bands = [];
  columns.forEach((column, index) => (bands[Math.floor(index / bandLength)] ??= []).push(column));
  const heights = bands.map((band) => band.reduce((most, column) => Math.max(most, column.length), 0));
  const [across, down] = [Math.min(bandLength, columns.length), heights.reduce((sum, height) => sum + height, 0)];
  return { bands, heights, across, width: across * CELL.width, height: down * CELL.height };
}

// Returns the centres, and the size of the whole, for a view of about this width-to-height ratio.
export function layout(count, connections, aspect) {
  const layers = layersOf(count, connections);
  const fit = ({ width, height }) => Math.min(aspect / width, 1 / height);
  const squareRows = Math.ceil(Math.sqrt((count * CELL.width) / (CELL.height * aspect)));
  // With no connections there are no layers to keep apart.
  const rows = Math.max(connections.length ? 8 : 1, squareRows);
  let best = arrange(layers, rows, Infinity);
  const straight = fit(best);
  for (let length = best.across; length > 5; length = Math.floor(length * 0.9)) {
    const wound = arrange(layers, rows, length);
    // A straight layout is easier to read, so winding must gain much.
    if (fit(wound) > Math.max(fit(best), 1.5 * straight)) best = wound;
  }
  const [x, y] = [new Float64Array(count), new Float64Array(count)];
  let top = 0;
  best.bands.forEach((band, index) => {
    band.forEach((column, place) => {
      column.forEach((id, row) => {
        x[id] = ((index % 2 ? best.across - 1 - place : place) + 0.5) * CELL.width;
        y[id] = (top + (best.heights[index] - column.length) / 2 + row + 0.5) * CELL.height;
      });
    });
    top += best.heights[index];
  });
  return { x, y, width: best.width, height: best.height };
}
