"""The report's page in a real Chromium: what it draws and says, and that it keeps to itself."""
import unittest

from browser import Browser
from pages import HOSTILE, STEPS, STUCK, PageTest, crowd


class InChromium(PageTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def open(self, page, **options):
        self.browser.open(page, **options)
        self.assert_quiet()
        self.assertEqual([event["request"]["url"] for event in self.browser.seen("Network.requestWillBeSent")
                          if not event["request"]["url"].startswith("data:")], [page.resolve().as_uri()])
        self.assertNotRegex(self.browser.evaluate("document.querySelector('main').outerHTML"), r"NaN|undefined|Infinity|>null<")
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth - innerWidth"), 0)

    def assert_quiet(self):
        self.assertEqual(self.browser.seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded",
                                           "Page.javascriptDialogOpening"), [])

    def tip(self):
        self.assert_quiet()
        return dict(zip(["title", *self.browser.texts("#tip div > span")], self.browser.texts("#tip strong, #tip b")))

    def hover(self, selector, across=0.5, down=0.5):
        box = self.browser.box(selector)
        self.browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=box["x"] + across * box["width"],
                          y=box["y"] + down * box["height"])
        return self.tip()

    def test_the_charts_draw_and_tell_the_right_numbers(self):
        self.open(self.simulate(STEPS))
        self.assertEqual(self.browser.texts(".figures .value"), ["24", "1m 40s", "38.3 s", "45%", "2"])
        self.assertEqual(self.browser.texts(".finding code"), ["quota_bound"])

        # The limit is at 8 slots and spans the 100 s, so it gives the scale of both axes.
        limit, capped, wide = (self.browser.box(f"#slots {part}") for part in (".limit", ".layer", ".layer + .layer"))
        slot_height = (capped["bottom"] - limit["top"]) / 8
        self.assertAlmostEqual(capped["height"] / slot_height, 2, delta=0.05)
        self.assertAlmostEqual(wide["height"] / slot_height, 6, delta=0.05)
        for across, slots in ((0.102, "6"), (0.302, "2"), (0.702, "0")):
            tip = self.hover("#slots .limit", across)
            self.assertEqual((tip["capped"], tip["wide"], tip["slots of working nodes"]), ("2", slots, "8"))
        self.assertEqual(tip["title"], "1m 10s to 1m 10.5s")
        self.assertEqual(self.hover("#waiting .layer", 0.15)["ready"], "17")
        self.assertEqual(self.hover("#quota-0 .layer")["held"], "2")

        self.assertEqual(len(self.browser.texts(".attempt")), 24)
        self.assertAlmostEqual(self.browser.box(".attempt")["width"] / limit["width"], 0.1, delta=0.002)
        self.assertEqual(self.hover(".attempt"), {"title": "capped, task 0", "Outcome": "succeeded", "Attempt": "0",
                                                  "Node": "p-0, 1 slot", "Waited": "0 s", "Started at": "0 s", "Ran for": "10 s"})
        self.assertEqual(self.browser.texts("tbody tr:first-child td")[:8],
                         ["capped", "20", "20", "10 s", "40 s", "1m 20s", "1m 30s", "1m 30s"])

    def test_the_keyboard_moves_the_cursor_and_headings_sort_the_jobs(self):
        self.open(self.simulate(STEPS))
        self.browser.evaluate("document.querySelector('#running .plot').focus()")
        self.browser.call("Input.dispatchKeyEvent", type="keyDown", key="ArrowRight")
        self.assertEqual(self.tip(), {"title": "500 ms to 1 s", "running": "5"})
        self.browser.evaluate("document.querySelector('th:nth-child(4) button').click()")
        self.assertEqual(self.browser.texts("tbody td:first-child"), ["wide", "capped"])

    def test_hostile_names_are_text_everywhere(self):
        quota = HOSTILE.replace("/", "")
        self.open(self.simulate(dict(pools=[dict(name=HOSTILE, cores=4)], quotas=[dict(name=quota, slots=1)],
                                     jobs=[dict(name=HOSTILE, tasks=4, duration="1s", quota=quota)])))
        self.assertEqual(self.browser.texts("tbody td:first-child"), [HOSTILE])
        self.assertIn(quota, self.browser.texts(".finding p")[0])
        self.assertEqual(self.browser.texts("#quotas h3"), [f"{quota} · slots"])
        tip = self.hover(".attempt")
        self.assertEqual((tip["title"], tip["Node"]), (f"{HOSTILE}, task 0", f"{HOSTILE}-0, 1 slot"))
        self.assertEqual(self.browser.evaluate("[document.images.length, document.scripts.length]"), [0, 2])

    def test_runs_of_every_kind_fit_a_phone_and_a_dark_screen(self):
        kinds = [(STEPS, 0), (STUCK, 1), (dict(jobs=[dict(tasks=0)]), 0),
                 (dict(jobs=[dict(tasks=3, duration="0s")]), 0), (crowd(300, 20, 640, 100, name="W" * 200), 0)]
        for workload, status in kinds:
            self.open(self.simulate(workload, status=status), width=360, scheme="dark")
        self.assertEqual(self.browser.evaluate("getComputedStyle(document.body).backgroundColor"), "rgb(16, 19, 25)")

    def test_a_real_run_opens(self):
        self.drover("run", "--tasks", "5", "--shell", "--dir", "run", "--report", "r.html", "--", "exit {index}", status=1)
        self.open(self.folder / "r.html")
        self.assertEqual(len(self.browser.texts(".attempt.failed")), 4)

    def test_a_million_tasks_are_aggregated_into_a_small_page(self):
        one_each = dict(pools=[dict(name="p", nodes=10_000, cores=4)], jobs=[dict(copies=1_000_000, duration="1m")])
        for workload in (crowd(5000, 200, 10_048, 5000, name="<" * 200), one_each):
            page = self.simulate(workload)
            self.assertLess(page.stat().st_size, 2_000_000)
            self.open(page)
            self.assertEqual(self.browser.texts(".figures .value")[0], "1,000,000")
            for section in ("#timeline", "#waits"):
                self.assertIn("Aggregated", self.browser.texts(section)[0])
        tip = self.hover("canvas", down=0.001)
        self.assertEqual((tip["title"], tip["Slots in use"]), ("p-0 to p-83 (84 nodes)", "100%"))
        pixel = "[...document.querySelector('canvas').getContext('2d').getImageData(9, 9, 1, 1).data]"
        self.assertEqual(self.browser.evaluate(pixel), [0x2F, 0x6F, 0xD0, 255])


if __name__ == "__main__":
    unittest.main()
