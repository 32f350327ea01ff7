// Everything from the server is set as text, never as markup.
const byId = (id) => document.getElementById(id);
const words = (name) => name.toLowerCase().replaceAll('_', ' ');
const count = (number) => Math.round(number).toLocaleString('en');

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function row(label, share, figure) {
  const bar = element('div', 'bar');
  bar.style.width = `${100 * Math.max(0, Math.min(1, share))}%`;
  return element('div', 'row', element('span', '', label), element('div', 'track', bar), element('span', '', figure));
}

function showBudgets(scope) {
  const limits = scope.limits.filter((limit) => limit.source !== 'RAMP');
  const [slots] = scope.slots;
  const pause = scope.pause ? `, paused: ${words(scope.pause.reason)}` : '';
  byId('budgets').replaceChildren(
    ...limits.map(({ name, remaining, limit }) => row(name, remaining / limit, `${count(Math.max(0, remaining))} of ${count(limit)}`)),
    row('running', slots.cap ? slots.running / slots.cap : 0, slots.cap ? `${slots.running} of ${slots.cap}` : `${slots.running}`),
    element('p', '', `${scope.provider} / ${scope.model}, breaker ${words(scope.breaker)}${pause}`),
  );
}

function showQueue({ queue }) {
  const depths = { interactive: queue.interactive, normal: queue.normal, background: queue.background, 'backing off': queue.backingOff };
  const scale = Math.max(300, ...Object.values(depths));
  byId('queue').replaceChildren(
    ...Object.entries(depths).map(([name, depth]) => row(name, depth / scale, count(depth))),
    element('p', '', queue.cause ? `Waiting for: ${words(queue.cause)}` : 'Nothing waits.'),
  );
}

function showAttempts({ recentAttempts }) {
  const cells = (each) => [each.status ?? 'no answer', words(each.kind), `attempt ${each.attempt}`, `queued ${each.queueSeconds.toFixed(2)} s`];
  byId('attempts').replaceChildren(
    ...recentAttempts.slice(0, 6).map((each) => element('tr', '', ...cells(each).map((text) => element('td', '', text)))),
  );
}

function showWaits(waits) {
  const longest = Math.max(1, ...Object.values(waits));
  byId('waits').replaceChildren(
    ...Object.entries(waits).map(([cause, seconds]) => row(words(cause), seconds / longest, `${count(seconds)} s`)),
  );
}

async function refresh() {
  try {
    const [report, waits] = await Promise.all(['actuator/ratelimits', 'demo/waits'].map(async (url) => (await fetch(url)).json()));
    report.scopes.slice(0, 1).forEach((scope) => [showBudgets, showQueue, showAttempts].forEach((show) => show(scope)));
    showWaits(waits);
  } catch {
    byId('message').textContent = 'The sample does not answer.';
  }
  setTimeout(refresh, 250);
}

for (const button of document.querySelectorAll('button')) {
  button.addEventListener('click', async () => {
    const path = button.className === 'fault' ? `demo/faults/${button.id}` : `demo/${button.id}`;
    const response = await fetch(path, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: '{}' });
    const answer = await response.json();
    byId('message').textContent = answer.message ?? answer.detail ?? `The call failed with status ${response.status}.`;
  });
}
refresh();
