const CAUSES = {
  REQUEST_BUDGET: 'request limit', TOKEN_BUDGET: 'token limit', CONCURRENCY: 'running calls', SERVER_HINT: 'told to wait',
  LOCAL_BACKOFF: 'before a retry', RAMP: 'starting up', OPEN_BREAKER: 'outage', OPERATOR: 'paused', STORE: 'Redis', TENANT_LIMIT: 'tenant cap',
};
const COLOURS = ['#2458c5', '#b3261e', '#22734f', '#985a00', '#7a3fb0', '#00798a', '#c23a86', '#566075', '#6b7a00', '#1d2433'];
const [BLUE, RED, GREEN, AMBER] = COLOURS;
const QUARTER_HOUR = 900;

const line = (label, stroke, read, dash) => ({ label, stroke, read, dash, width: 2, points: { show: false } });
const limitLine = (read) => line('average limit', RED, read, [6, 4]);

/** Each gives its lines for these samples. */
const PLOTS = {
  'Requests sent, per second': () => [line('sent', BLUE, (s) => s.sent), limitLine((s) => s.limit)],
  'Tokens used, per second': () => [line('used', BLUE, (s) => s.tokens), limitLine((s) => s.tokenLimit)],
  'Calls waiting, by priority': () => ['interactive', 'normal', 'background'].map((name, i) => line(name, [RED, AMBER, BLUE][i], (s) => s.queue[i])),
  'Calls waiting, by cause': (samples) => Object.entries(CAUSES)
    .map(([cause, name], i) => line(name, COLOURS[i], (s) => s.causes[cause] ?? 0))
    .filter((each, i) => i === 0 || samples.some(each.read)),
  '429s, per second': () => [line('429s', RED, (s) => s.refused)],
  'Calls ended, per second': () => [line('succeeded', GREEN, (s) => s.succeeded), line('lost', RED, (s) => s.lost)],
};

const drawn = new Map();

function draw(title, box, lines) {
  const short = new Intl.NumberFormat('en', { notation: 'compact' });
  const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString('en-GB');
  box.replaceChildren();
  return new uPlot({
    title, width: box.clientWidth, height: 140,
    series: [{ label: 'at', value: (plot, at) => (at ? clock(at) : '–') }, ...lines.map((each) => ({ ...each, value: (plot, value) => value?.toLocaleString('en') ?? '–' }))],
    cursor: { y: false, drag: { x: false } },
    // A young application fills the width with what it has.
    scales: { x: { range: (plot, first, last) => [Math.max(last - QUARTER_HOUR, Math.min(first, last - 60)), last] }, y: { range: (plot, least, most) => [0, 1.1 * most || 1] } },
    axes: [{ space: 80, size: 30, values: (plot, ticks) => ticks.map(clock) }, { size: 44, values: (plot, ticks) => ticks.map(short.format) }],
  }, [], box);
}

function showPlots(parent, samples) {
  const boxes = Object.keys(PLOTS).map((title, i) => parent.children[i] ?? parent.appendChild(document.createElement('div')));
  Object.entries(PLOTS).forEach(([title, linesOf], i) => {
    const lines = linesOf(samples);
    const shape = `${boxes[i].clientWidth} ${lines.map((each) => each.label)}`;
    if (drawn.get(title)?.shape !== shape) {
      drawn.get(title)?.plot.destroy();
      drawn.set(title, { shape, plot: draw(title, boxes[i], lines) });
    }
    const values = lines.map((each) => samples.map((sample) => each.read(sample) ?? null));
    drawn.get(title).plot.setData([samples.map((sample) => sample.at), ...values]);
    boxes[i].role = 'img';
    boxes[i].ariaLabel = `${title}, now: ${lines.map((each, n) => `${each.label} ${values[n].at(-1) ?? 'unknown'}`).join(', ')}`;
  });
}
