package bench

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestMediansAreOfEachFigureAndRunsAlternate(t *testing.T) {
	order := ""
	replay := func(name string, samples ...Sample) Work {
		return func() (Sample, error) {
			order += name
			return samples[strings.Count(order, name)-1], nil
		}
	}
	got, err := (&Bench{runs: 3}).Medians(
		replay("a", Sample{1, 30, 200, 9}, Sample{2, 10, 300, 7}, Sample{3, 20, 100, 8}),
		replay("b", Sample{Requests: 5}, Sample{Requests: 90}, Sample{Requests: 4}))
	if diff := cmp.Diff([]Sample{{2, 20, 200, 8}, {Requests: 5}}, got); diff != "" || err != nil || order != "ababab" {
		t.Errorf("order %s, error %v (-want +got):\n%s", order, err, diff)
	}
}

func TestAFailedRunGivesNoFigures(t *testing.T) {
	failure := errors.New("the plan is not empty")
	if got, err := (&Bench{runs: 3}).Medians(func() (Sample, error) { return Sample{}, failure }); got != nil || !errors.Is(err, failure) {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestReportShowsRatiosAndMisses(t *testing.T) {
	var r report
	r.RowOver("Plan", Sample{1200, 3 * time.Second, time.Second, 64 << 20}, Sample{600, 2 * time.Second, 4 * time.Second, 32 << 20})
	r.Target("Requests", 40, 40, "%.0f")
	r.Target("CPU", 1.51, 1.5, "%.2f×")
	var text strings.Builder
	r.print(&text, "Title")
	for _, want := range []string{
		"| Plan | 1,200 (2.00×) | 3.000 (1.50×) | 1.00 (0.25×) | 64 (2.00×) |\n",
		"| Requests | 40 | 40 | holds |\n",
		"| CPU | 1.50× | 1.51× | **missed** |\n",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%q is not in\n%s", want, &text)
		}
	}
}
