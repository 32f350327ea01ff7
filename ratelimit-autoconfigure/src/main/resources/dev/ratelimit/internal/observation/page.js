// Everything from the server is set as text, never as markup.
const BASE = location.pathname.replace(/\/$/, '');
const REFRESH_MS = 1500;
const PATIENCE_MS = 4000;
const LEVELS = { STOPPED: 'stopped', HELD: 'held', WAITING: 'waiting', FINE: 'fine' };
const SOURCES = { HEADER: 'stated by the provider', CONFIGURED: 'configured', LEARNED: 'learned from refusals' };

const byId = (id) => document.getElementById(id);
const words = (name) => name.toLowerCase().replaceAll(/[_-]/g, ' ');
const count = (number) => Math.round(number).toLocaleString('en');
const some = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;
const clock = (time) => new Date(time).toLocaleTimeString('en-GB');
const span = (seconds) => (seconds < 120 ? `${count(seconds)} s` : seconds < 7200 ? `${count(seconds / 60)} min` : `${count(seconds / 3600)} h`);
const waiting = ({ queue }) => queue.interactive + queue.normal + queue.background + queue.backingOff;
const nameOf = (scope) => `${scope.provider}/${scope.account}/${scope.model}`;

let now = 0;
let answeredAt = null;
let timer;
let latest = 0;
const ago = (time) => span(Math.max(0, now - Date.parse(time)) / 1000);
const until = (time) => span(Math.max(0, Date.parse(time) - now) / 1000);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

function table(heads, rows) {
  const row = (tag) => (cells) => element('tr', {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element('div', { className: 'scroll' }, element('table', {}, row('th')(heads), ...rows.map(row('td'))));
}

/** Changes the nodes that are there, so that focus, open details and selected text outlive a refresh. */
function patch(parent, children) {
  const wanted = children.filter(Boolean);
  wanted.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (old?.nodeName !== child.nodeName || old.id !== child.id) {
      const moved = child.id ? byId(child.id) : null;
      const focused = document.activeElement;
      parent.insertBefore(moved || child, old ?? null);
      if (moved?.contains(focused)) focused.focus({ preventScroll: true });
      if (moved) update(moved, child);
    } else {
      update(old, child);
    }
  });
  [...parent.childNodes].slice(wanted.length).forEach((extra) => extra.remove());
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  [...old.attributes].filter(({ name }) => name !== 'open' && !fresh.hasAttribute(name)).forEach(({ name }) => old.removeAttribute(name));
  [...fresh.attributes].forEach(({ name, value }) => old.setAttribute(name, value));
  old.onclick = fresh.onclick;
  patch(old, [...fresh.childNodes]);
}

function say(id, text) {
  byId(id).hidden = !text;
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

async function write(action, filter) {
  const token = document.cookie.match(/(?:^|; )XSRF-TOKEN=([^;]+)/);
  const headers = { 'Content-Type': 'application/json', ...(token && { 'X-XSRF-TOKEN': decodeURIComponent(token[1]) }) };
  const response = await fetch(`${BASE}/${action}`, { method: 'POST', headers, body: JSON.stringify(filter) }).catch(() => null);
  say('message', response?.ok ? '' : `Could not ${action}: ${response ? `the application answered ${response.status}` : 'no answer'}.`);
  refresh();
}

const button = (label, action, filter) => element('button', { onclick: () => write(action, filter) }, label);

function limitBar(limit) {
  const left = Math.max(0, limit.remaining);
  return element('label', { className: 'quiet' },
    `${count(left)} left of ${count(limit.limit)} ${words(limit.unit)} in ${span(limit.windowSeconds)}`,
    element('meter', { max: limit.limit, value: left }));
}

function beliefs(scope, limits) {
  const probed = ({ nextTest }) => (nextTest ? `in ${until(nextTest)}` : '');
  const rows = [
    ...limits.map((limit) => [`${count(limit.limit)} ${words(limit.unit)} in ${span(limit.windowSeconds)}, as a ${limit.kind}`, SOURCES[limit.source], limit.evidence, probed(limit)]),
    ...scope.slots.filter((slots) => slots.cap).map((slots) => [`${slots.cap} calls at once; ${slots.running} run now`, SOURCES[slots.source], slots.evidence ?? '', probed(slots)]),
    ...(scope.pause ? [['No call gets through', '', scope.pause.evidence, probed(scope.pause)]] : []),
  ];
  const attempts = scope.recentAttempts.slice(0, 6)
    .map((each) => [clock(each.at), String(each.status ?? 'none'), words(each.kind), String(each.attempt), `${each.queueSeconds.toFixed(1)} s`]);
  return element('details', {},
    element('summary', {}, 'What is believed, and why'),
    rows.length ? table(['Belief', 'Source', 'Evidence', 'Next probe'], rows) : element('p', {}, 'No limit has been stated or met.'),
    attempts.length > 0 && table(['Recent attempt', 'Status', 'Meaning', 'Try', 'Waited'], attempts));
}

function heading(level, title) {
  return element('h3', {}, element('span', { className: 'badge' }, LEVELS[level]), title);
}

function scopeCard({ scope, status }, writable) {
  const { provider, account, model } = scope;
  const limits = scope.limits.filter((limit) => limit.source !== 'RAMP');
  const times = [status.since && ` Since ${clock(status.since)}, ${ago(status.since)} ago.`, status.until && ` Back in ${until(status.until)}.`];
  return element('article', { id: `scope ${nameOf(scope)}`, className: `card ${status.level}` },
    heading(status.level, `${model === '-' ? 'Calls with no model' : model} at ${provider}${account === '-' ? '' : `, key ${account}`}`),
    element('p', {}, status.sentence, ...times, status.remedy && element('span', { className: 'quiet' }, ` ${status.remedy}`)),
    element('div', { className: 'limits' }, ...limits.map(limitBar)),
    beliefs(scope, limits),
    writable && element('p', { className: 'actions' },
      ...[['Pause for 5 min', 'pause'], ['Resume', 'resume'], ['Forget what was learned', 'reset']].map(([label, action]) => button(label, action, { provider, account, model }))));
}

function poolCards(rows) {
  const pooled = rows.filter((row) => row.pooled);
  return [...new Set(pooled.map((row) => row.scope.provider))].map((provider) => {
    const members = pooled.filter((row) => row.scope.provider === provider);
    const out = members.filter((row) => ['STOPPED', 'HELD'].includes(row.status.level)).length;
    const level = out === members.length ? 'STOPPED' : out ? 'HELD' : members[0].status.level;
    return element('article', { id: `pool ${provider}`, className: `card ${level}` }, heading(level, `Pool of ${provider}`),
      element('p', {}, `${members.length - out} of ${members.length} in use take calls.${out && out < members.length ? ' The others are passed over.' : ''}`));
  });
}

function showSection(id, title, content) {
  byId(id).hidden = !content;
  patch(byId(id), [element('h2', {}, title), content]);
}

function showObserved({ observing, observed }, writable) {
  const rows = Object.entries(observed).map(([provider, seen]) => [
    provider, observing.includes(provider) ? 'observe' : 'enforce', ...[seen.calls, seen.refused, seen.foreseen, seen.foreseenWrongly].map(count),
    writable && (observing.includes(provider) ? button('Enforce', 'enforce', { provider }) : button('Observe', 'observe', { provider })),
  ]);
  showSection('observed', 'Observe mode', rows.length > 0 && table(['Provider', 'Mode now', 'Calls', 'Refused', 'Of those, foreseen', 'Foreseen wrongly', ''], rows));
}

function summary({ rows, report, storeDegraded }) {
  const stopped = rows.filter((row) => ['STOPPED', 'HELD'].includes(row.status.level)).length;
  const waits = rows.some((row) => waiting(row.scope)) || report.tenants.length > 0;
  const state = !rows.length && !waits ? (byId('find').value ? 'Nothing matches.' : 'No call has been made yet. A key and model show here with their first call.')
    : stopped ? `Calls to ${some(stopped, 'model')} do not get through.` : waits ? 'Calls are waiting, and getting through.' : 'All is well: no call waits.';
  return state + (storeDegraded ? ' Redis does not answer, so this instance runs on its own share.' : '');
}

function show(overview) {
  const { rows, report, writable } = overview;
  now = new Date(overview.now).getTime();
  say('summary', summary(overview));
  patch(byId('pools'), poolCards(rows));
  patch(byId('scopes'), rows.map((row) => scopeCard(row, writable)));
  say('note', [report.matching > rows.length && `These are the worst ${rows.length} of ${count(report.matching)}; find the others by name.`,
    !writable && rows.length && 'To pause, resume and reset here, set management.endpoint.ratelimits.access=unrestricted.'].filter(Boolean).join(' '));
  showSection('tenants', 'Tenants that wait', report.tenants.length > 0
    && table(['Tenant', 'Calls waiting', 'For its own cap'], report.tenants.map((each) => [each.tenant, count(each.waiting), count(each.heldByCap)])));
  showObserved(report, writable);
  patch(byId('plot'), ['', ...overview.plotted].map((name) => element('option', { id: `plot ${name}`, value: name }, name || 'all calls')));
  showPlots(byId('plots'), overview.history);
}

async function refresh() {
  clearTimeout(timer);
  const own = ++latest;
  const query = new URLSearchParams({ find: byId('find').value, plot: byId('plot').value });
  const overview = await fetch(`${BASE}/overview?${query}`, { headers: { Accept: 'application/json' }, signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => (response.ok ? response.json() : null)).catch(() => null);
  if (own !== latest) return;
  timer = setTimeout(refresh, REFRESH_MS);
  answeredAt = overview ? Date.now() : answeredAt;
  say('stale', overview ? '' : `The application does not answer.${answeredAt ? ` These figures are old: from ${clock(answeredAt)}.` : ''} Trying again.`);
  ['figures', 'summary'].forEach((id) => byId(id).classList.toggle('old', !overview));
  if (overview) show(overview);
}

byId('find').oninput = refresh;
byId('plot').onchange = refresh;
refresh();
