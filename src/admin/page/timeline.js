// The timeline page. All that it shows follows from the address's fragment, so any view can be linked to.

const REFRESH_MS = 5000;
const SOON_DAYS = 30;
const HEALTH = { failing: "failing", pending: "pending", ready: "ready", unserved: "not served", gone: "gone" };

const byId = (id) => document.getElementById(id);
const view = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const query = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
const address = (changes) => `#${query({ ...view(), ...changes })}`;

// Strings become text nodes, never markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(2).filter((child) => child || child === 0));
  return node;
}
const span = (className, ...children) => element("span", { className }, children);
const heading = (...children) => element("h2", {}, children);
const note = (...children) => element("p", { className: "note" }, children);
const link = (changes, className, ...children) => element("a", { href: address(changes), className }, children);
const badge = (health) => span(`badge ${health}`, HEALTH[health]);
const number = (count) => count.toLocaleString("en");
const clock = (time) => time.replace("T", " ").replace("Z", "");
const path = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);
const opening = ({ kind, namespace, name }) => ({ open: kind, namespace, name, at: "", all: "" });

// What has not changed is left alone, so that a refresh keeps the selection and the focus.
function show(id, ...children) {
  const fresh = byId(id).cloneNode();
  fresh.append(...children.flat().filter(Boolean));
  if (!fresh.isEqualNode(byId(id))) byId(id).replaceChildren(...fresh.childNodes);
}

function objectList(objects, describe) {
  const { open, namespace = "", name } = view();
  const row = (object) => {
    const isOpen = object.kind === open && object.namespace === namespace && object.name === name;
    return element("li", {}, link(opening(object), isOpen ? "row chosen" : "row", describe(object)));
  };
  return element("ul", {}, objects.map(row));
}

const healthRow = (row) => [badge(row.health), span("name", path(row)), span("kind", row.kind), span("message", row.message)];

function showOverview({ at, kinds, troubles, rows, matching, issuers, certificates, damage }) {
  const { kind, topic, text } = view();
  show("kinds", kinds.map((tally) => {
    const counts = Object.entries(tally.counts).map(([health, count]) => span(`badge ${health}`, `${number(count)} ${HEALTH[health]}`));
    const chosen = tally.kind === kind;
    return link({ kind: chosen ? "" : tally.kind }, chosen ? "card chosen" : "card", element("b", {}, tally.kind), span("", counts));
  }));

  const trouble = ({ topic: title, count, culprits }) => {
    const roots = culprits.map(([culprit, affected]) => (affected > 1 ? `${culprit} (${number(affected)})` : culprit));
    const chosen = title === topic;
    return element("li", {}, link({ topic: chosen ? "" : title }, chosen ? "row chosen" : "row",
      span("badge failing", number(count)), span("name", title), span("message", roots.join(", "))));
  };
  show("troubles", heading("Failing, by cause"), damage.map((line) => note(line)),
    troubles.length ? element("ul", {}, troubles.map(trouble)) : note("Nothing is failing."));

  const count = rows.length < matching ? `worst ${rows.length} of ${number(matching)}` : number(matching);
  const clear = (kind || topic || text) && link({ kind: "", topic: "", text: "" }, "action", "Clear filters");
  show("objects", heading("Objects ", span("kind", count), clear),
    rows.length ? objectList(rows, healthRow) : note("No object matches."));

  show("issuers", issuers.length > 0 && [heading("Issuers"), objectList(issuers, healthRow)]);

  const expiry = (certificate) => {
    const days = Math.floor((Date.parse(certificate.expires) - Date.parse(at)) / 86400000);
    const health = days < 0 ? "failing" : days < SOON_DAYS ? "pending" : "ready";
    const left = days < 0 ? "expired" : days < 730 ? `${days} days` : `${Math.floor(days / 365)} years`;
    return [span(`badge ${health}`, left), span("name", certificate.subject),
      span("kind", certificate.expires.slice(0, 10)), span("message", `${certificate.kind} ${path(certificate)}`)];
  };
  show("certificates", certificates.length > 0 && [heading("Certificates, by expiry"), objectList(certificates, expiry)]);
}

function showExplanation(answer) {
  const facts = [["Cause", answer.cause], ["Fix", answer.fix], ["Last change", answer.lastChange], ["Next", answer.next]];
  const term = ([name, text]) => text && [element("dt", {}, name), element("dd", {}, text)];
  const dependency = ({ depth, name, object, health, state }) =>
    element("li", { className: `depth-${depth} ${health}` }, object ? link(opening(object), "name", name) : span("name", name), " ", span("message", state));
  const entry = ({ time, until, count, tone, text }) =>
    element("li", { className: tone }, Object.assign(link({ at: time }, "time", clock(time)), { title: "Explain as of then" }),
      span("", text, count > 1 && span("kind", ` ${number(count)} times, until ${clock(until)}`)));
  show("detail",
    heading(badge(answer.health), " ", path(answer.object), " ", span("kind", answer.object.kind), view().at && link({ at: "" }, "action", "Back to now")),
    element("p", {}, answer.summary),
    element("dl", {}, facts.map(term)),
    [...answer.remarks, ...answer.damage].map((remark) => note(remark)),
    answer.chain.length > 0 && [element("h3", {}, "Depends on"), element("ul", { className: "chain" }, answer.chain.map(dependency))],
    element("h3", {}, "History (UTC)"),
    element("ol", { className: "history" }, answer.history.toReversed().map(entry)),
    note(answer.omitted ? `${number(answer.omitted)} earlier entries are left out. ` : `Read from ${clock(answer.historyBegins)} on. `,
      answer.olderRecords && link({ all: "true" }, "", "Read the whole log")));
}

// Only the answer to the latest question is shown, in whatever order answers arrive.
function loader(route, render, fail) {
  let latest = 0;
  return async (fields) => {
    const mine = ++latest;
    try {
      const response = fields && (await fetch(`api/${route}?${query(fields)}`));
      if (response && !response.ok) throw new Error(await response.text());
      const answer = await response?.json();
      if (mine === latest) render(answer);
    } catch (error) {
      if (mine === latest) fail(error.message);
    }
  };
}

const loadOverview = loader("overview", (overview) => {
  showOverview(overview);
  show("status", `${clock(overview.at)} UTC`);
}, (why) => show("status", span("badge failing", `No answer from bursar: ${why}`)));

const loadExplanation = loader("explain",
  (answer) => (answer ? showExplanation(answer) : show("detail", note("Choose an object to see why it is as it is."))),
  (why) => show("detail", note(why)));

let explained;
async function update(isRefresh) {
  const { text = "", kind, topic, open, namespace, name, at, all } = view();
  if (byId("search").value !== text) byId("search").value = text;
  const question = open && { kind: open, namespace, name, all, at: at && Date.parse(at) * 1000 };
  const isNew = explained !== JSON.stringify(question ?? null);
  explained = JSON.stringify(question ?? null);
  // The past does not change, and the whole log is too much to read again and again.
  await Promise.all([loadOverview({ text, kind, topic }), (isNew || (isRefresh && !at && !all)) && loadExplanation(question)]);
}

let typing;
byId("search").addEventListener("input", ({ target }) => {
  history.replaceState(null, "", address({ text: target.value }));
  clearTimeout(typing);
  typing = setTimeout(update, 120);
});
addEventListener("hashchange", () => update(false));

(async function refresh() {
  if (!document.hidden || !explained) await update(true);
  setTimeout(refresh, REFRESH_MS);
})();
