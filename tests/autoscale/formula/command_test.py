"""`drover formula` as a user meets it: flags, output and exit statuses."""
import os
import subprocess
import unittest

SERVICE = "$TargetDedicatedNodes=0;$TargetLowPriorityNodes=0;$NodeDeallocationOption=requeue"


class FormulaCommand(unittest.TestCase):
    def drover(self, line, text="1", status=0):
        done = subprocess.run([os.environ["DROVER"], "formula", *line.split()], input=text, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def value(self, expression, flags):
        return self.drover("- " + flags, "z = " + expression).stdout.strip().split(";z=")[1]

    def test_samples_end_at_the_time_of_the_evaluation(self):
        flags = "--at 2024-01-01T00:10Z --samples ActiveTasks=1,2*2,-,5"
        self.assertEqual(self.value("$ActiveTasks.GetSample(9)", flags), "[1,2,2,5]")
        self.assertEqual(self.value("$ActiveTasks.GetSamplePercent(TimeInterval_Minute)", flags), "50")
        self.assertEqual(self.value("$ActiveTasks.HistoryBeginTime()", flags), "2024-01-01T00:08:00.000Z")

    def test_set_gives_targets_counts_and_steady_metrics(self):
        flags = "--set TargetLowPriority=2 --set $CurrentDedicatedNodes=3 --set CPUPercent=0.5"
        expression = "vec($TargetLowPriorityNodes, $CurrentDedicated, avg($CPUPercent.GetSample(TimeInterval_Day)))"
        self.assertEqual(self.value(expression, flags), "[2,3,0.5]")
        self.assertEqual(self.value("$CurrentDedicatedNodes", "--samples CurrentDedicatedNodes=1,8"), "8")

    def test_an_evaluation_error_gives_the_results_and_status_1(self):
        done = self.drover("-", "a = 1;\nb = aa", 1)
        self.assertEqual(done.stdout, SERVICE + ";a=1\n")
        self.assertIn("Line 2, Col 5: Undefined symbol: aa; did you mean a?", done.stderr)

    def test_a_misspelt_service_variable_is_pointed_out(self):
        for name, meant in [("TargetDedicatedNodes", "$TargetDedicatedNodes"), ("$targetdedicatednodes", "$TargetDedicatedNodes"),
                            ("$NodeDealocationOption", "$NodeDeallocationOption")]:
            self.assertIn(f"Line 1, Col 1: {name} is a new variable, and has no effect; did you mean {meant}?",
                          self.drover("-", name + " = 1").stderr)
        for text in ["targetDedicatedNodes = 1; $TargetLowPriorityNodes = targetDedicatedNodes",
                     "$TargetDedicatedNode = 1; $TargetDedicated = 1", "nodes = 1"]:
            self.assertEqual(self.drover("-", text).stderr, "")

    def test_a_task_count_that_was_left_out_is_pointed_out(self):
        self.assertIn("$PendingTasks has no samples", self.drover("- --set ActiveTasks=4", "$PendingTasks").stderr)
        self.assertEqual(self.drover("- --set PendingTasks=4", "$PendingTasks").stderr, "")

    def test_bad_input_gives_status_2_and_the_cause(self):
        for line, text, cause in [
            ("-", "a = ", "AutoScalingFormulaSyntaxError: Line 1, Col 4"),
            ("/dev/zero", "", "AutoScalingFormulaTooLong"),
            ("absent.txt", "", "absent.txt: No such file"),
            ("/", "", "Is a directory"),
            ("- --at noon", "", "'noon' is not a time"),
            ("- --set PendingTask=1", "", "the nearest name is PendingTasks"),
            ("- --set =1", "", "without $"),
            ("- --set TargetDedicatedNodes=1.5", "", "whole number"),
            ("- --samples TargetDedicatedNodes=1", "", "has no samples"),
            ("- --samples ActiveTasks=1,x", "", "'x'"),
        ]:
            with self.subTest(line):
                done = self.drover(line, text, 2)
                self.assertIn(cause, done.stderr)
                self.assertEqual(done.stdout, "")


unittest.main()
