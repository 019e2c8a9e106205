// The sections of the page, from top to bottom.

const summary = data.summary;
const section = (id, title, about, ...content) =>
  html("section", { id }, html("h2", {}, title), about && html("p", { class: "about" }, about), content);
const isUsed = (layer) => layer.values.some((value) => value > 0);

function header() {
  const began = data.created && new Date(data.created * 1000).toISOString().replace("T", " ").replace(".000Z", " UTC");
  const state = data.state === "running" ? "still running when this page was written" : data.state;
  const resumed = axis.resumes.length > 0 ? " · resumed at the dotted lines" : "";
  return html("header", {}, html("h1", {}, data.title || "Drover report"),
              html("p", { class: "about" }, began ? `Drover run · started ${began} · ${state}${resumed}` : "Drover simulation"));
}

function figures() {
  const states = ["succeeded", "failed", "cancelled", "skipped", "stuck"];
  const unfinished = states.reduce((rest, state) => rest - summary[state], summary.tasks);
  const outcomes = [...states.map((state) => [summary[state], state]), [unfinished, "unfinished"]]
    .filter(([count]) => count > 0)
    .map(([count, state]) => html("span", { class: { failed: "bad", stuck: "bad" }[state] ?? "" },
                                  `${count === summary.tasks ? "all" : number(count)} ${state}`));
  const figure = (name, value, detail) =>
    html("div", {}, html("dt", {}, name), html("dd", { class: "value" }, value), html("dd", { class: "about" }, detail));
  return html("dl", { class: "figures" },
              figure("Tasks", number(summary.tasks), outcomes.map((outcome, i) => [i > 0 && ", ", outcome])),
              figure("Makespan", duration(summary.makespan), counted(summary.attempts, "attempt")),
              figure("Mean wait", duration(summary.meanWait), `slowdown ${number(summary.slowdown)}`),
              figure("Utilization", percent(summary.utilization), "of slot time"),
              figure("Peak nodes", number(summary.peakNodes), counted(summary.nodeHours, "node-hour")),
              summary.cost > 0 && figure("Cost", summary.cost.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 }),
                                         "at pool prices"));
}

function findings() {
  const finding = ({ code, message, cost }) =>
    html("div", { class: code === "stuck" ? "finding stuck" : "finding" }, html("code", {}, code),
         cost > 0 && html("span", { class: "about" }, `explains about ${duration(cost > 600 ? Math.round(cost / 60) * 60 : Number(cost.toPrecision(2)))}`),
         html("p", {}, message));
  const none = summary.attempts > 0 ? "None: no limit, fault or imbalance cost this run much time." : "None: no task started.";
  return section("findings", "Findings", summary.findings.length === 0 && none, summary.findings.map(finding),
                 summary.notes.map((note) => html("p", { class: "about note" }, `Note: ${note}`)));
}

function overTime() {
  const series = data.overTime;
  const chart = (id, title, options) => {
    const entries = [...options.layers, options.limit].filter(Boolean);
    return captioned(id, title, entries.length > 1 && legend(entries), areaChart({ label: `${title} over time`, ...options }));
  };
  const departures = series.departures.map(({ cause, nodes }) => `${cause}: ${number(nodes)}`);
  return section(
    "over-time", "Over time", `Each step is the mean over ${duration(axis.step)}. Point at a chart for its numbers.`,
    chart("slots", "Slots in use", {
      height: 130,
      layers: series.groups.map((group, i) => ({ name: group.name, colour: groupColour(i), values: group.slots })),
      limit: limitLine("slots of working nodes", series.slots),
    }),
    chart("nodes", "Nodes", {
      height: 66,
      layers: [{ name: "working", colour: "plain", values: series.workingNodes },
               ...[{ name: "unusable", colour: "bad", values: series.unusableNodes },
                   { name: "booting or queued", colour: "pending", values: series.pendingNodes }].filter(isUsed)],
    }),
    departures.length > 0 && html("p", { class: "about" }, `Nodes that stopped working, by cause: ${departures.join("; ")}.`),
    chart("running", "Tasks running", { height: 66, layers: [{ name: "running", colour: "plain", values: series.running }] }),
    chart("waiting", "Tasks waiting", {
      height: 66,
      layers: [{ name: "ready", colour: "pending", values: series.waiting },
               ...[{ name: "not started by the end", colour: "group6", values: series.unstarted }].filter(isUsed)],
    }),
    chart("ended", "Attempts ended so far", {
      height: 66,
      layers: [{ name: "succeeded", colour: "done", values: series.succeeded },
               ...[{ name: "did not succeed", colour: "bad", values: series.wentWrong }].filter(isUsed)],
      limit: limitLine("all tasks", steady(summary.tasks)),
    }));
}

function timeline() {
  if (data.timeline.rows.length === 0) return null;
  const { about, figure } = (data.timeline.shows === "attempts" ? attemptTimeline : useTimeline)(data.timeline);
  return section("timeline", "Timeline by node", about, figure);
}

function quotas() {
  const { shown, total } = data.quotas;
  if (total === 0) return null;
  const gauge = ({ quota, resource, limit, mean, held }, i) => {
    const isBytes = resource === "memory";
    const amount = isBytes ? bytes : number;
    const use = limit === undefined ? `mean ${amount(mean)}, no limit`
                                    : `mean ${amount(mean)} of ${amount(limit)}${limit > 0 ? ` (${percent(mean / limit)})` : ""}`;
    return captioned(`quota-${i}`, `${quota} · ${resource}`, html("span", { class: "about" }, use), areaChart({
      label: `Use of ${resource} in quota ${quota} over time`,
      height: 66,
      isBytes,
      layers: [{ name: "held", colour: "plain", values: held }],
      limit: limit !== undefined && limitLine("limit", steady(limit)),
    }));
  };
  const some = shown.length < total ? ` Aggregated: these are the ${shown.length} most fully used of ${number(total)} limits.` : "";
  return section("quotas", "Quota use", `What each quota held, with those below it. The dashed line is its limit.${some}`,
                 html("div", { class: "gauges" }, shown.map(gauge)));
}

/** Names tend to differ at their ends, so it is the middle that gives way. */
function jobName(job) {
  const letters = [...job.name];
  return html("div", { class: "name", title: job.name }, key(groupColour(job.group)),
              html("span", { class: "head" }, letters.slice(0, -12).join("")), letters.slice(-12).join(""));
}

function jobSpan(job) {
  if (job.start === undefined) return html("span", { class: "about" }, "never started");
  const piece = (from, to, colour) => html("i", {
    style: `left: ${100 * shareOfAxis(from)}%; width: ${100 * (shareOfAxis(to) - shareOfAxis(from))}%; background: var(--${colour})`,
  });
  const span = html("div", { class: "span" }, piece(job.ready, job.start, "idle"), piece(job.start, job.end, groupColour(job.group)));
  onHover(span, (event) => showTip(event, job.name, [
    ...(job.quota ? [["Quota", job.quota]] : []),
    ["Ready at", moment(job.ready)], ["First start", moment(job.start)], ["Last end", moment(job.end)],
  ]));
  return span;
}

function jobTable(jobs) {
  const rowsAtFirst = 15;
  const column = (name, valueOf, format) =>
    ({ name, valueOf, cell: (job) => (valueOf(job) === undefined ? "–" : format(valueOf(job))) });
  const columns = [
    { name: "Job", valueOf: (job) => jobs.indexOf(job), rises: true, cell: jobName },
    column("Tasks", (job) => job.tasks, number),
    column("Succeeded", (job) => job.succeeded, number),
    jobs.some((job) => job.attempts > job.started) && column("Attempts", (job) => job.attempts, number),
    column("Mean run", (job) => job.meanRun, duration),
    ...[["Wait p50", "p50"], ["p90", "p90"], ["p99", "p99"], ["max", "p100"]].map(([name, field]) =>
      column(name, (job) => job.wait[field], duration)),
    { name: "Ready, then running", valueOf: (job) => job.start, rises: true, cell: jobSpan },
  ].filter(Boolean);

  const body = html("tbody", {});
  const more = html("button", { class: "more" }, `Show all ${jobs.length} rows`);
  more.hidden = jobs.length <= rowsAtFirst;
  let order = jobs;
  const fillBody = () => body.replaceChildren(...order.slice(0, more.hidden ? jobs.length : rowsAtFirst).map((job) =>
    html("tr", {}, columns.map(({ cell }) => html("td", {}, cell(job))))));
  more.addEventListener("click", () => {
    more.hidden = true;
    fillBody();
  });
  const headings = columns.map(({ name, valueOf, rises }) => {
    const heading = html("th", { scope: "col" }, html("button", {}, name));
    heading.addEventListener("click", () => {
      const ascending = heading.ariaSort ? heading.ariaSort === "descending" : rises;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      order = [...jobs].sort((a, b) => ((valueOf(a) ?? -1) - (valueOf(b) ?? -1)) * (ascending ? 1 : -1));
      fillBody();
    });
    return heading;
  });
  // If only some rows are in view, they are those with the longest waits, or else the longest tasks.
  const firstOrder = more.hidden ? "Job" : data.waits.all.p100 > 0 ? "max" : "Mean run";
  headings.find((heading) => heading.textContent === firstOrder).click();
  return [html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, headings)), body)), more];
}

function waits() {
  const { all, jobs, totalJobs } = data.waits;
  if (totalJobs === 0) return null;
  const percentiles = Object.entries(all).map(([name, wait]) => [
    html("span", { class: "about" }, name === "p100" ? "max" : name), html("b", {}, duration(wait)),
    html("i", { style: `width: ${100 * wait / all.p100}%` }),
  ]);
  const some = jobs.length < totalJobs &&
    html("span", { class: "about" }, `Aggregated: the ${jobs.length} of ${number(totalJobs)} jobs that held most or waited longest.`);
  return section("waits", "Waits", "Of the attempts that started: from the moment when each could have, had there been room.",
                 all.p100 === 0 && html("p", { class: "note" }, "No attempt waited."),
                 all.p100 > 0 && captioned("percentiles", "All attempts", null, html("div", { class: "percentiles" }, percentiles)),
                 captioned("jobs", "By job", some, jobTable(jobs)));
}

const main = document.querySelector("main");
if (data.title) document.title = `${data.title} · Drover report`;
fill(main, {}, [header(), figures(), findings(), summary.attempts > 0 && [overTime(), timeline(), quotas()], waits()]);

let renderedWidth = 0;
function renderIfResized() {
  if (main.clientWidth === renderedWidth) return;
  renderedWidth = main.clientWidth;
  renderPlots();
  // The charts may have made the page long enough for a scroll bar.
  if (main.clientWidth < renderedWidth) renderIfResized();
}
renderIfResized();
addEventListener("resize", renderIfResized);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", renderPlots);
