package incident

import "slices"

// News says what a notice tells.
type News string

// The kinds of news.
const (
	Opened News = "opened"
	Closed News = "closed"
	// Withdrawn is for an open incident that later results have disproved, or made part of another.
	Withdrawn News = "withdrawn"
	Summary   News = "summary"
)

// MaxListed is the most incidents that a summary lists.
const MaxListed = 100

// Notice is one notification. It is stored as JSON until each receiver has had it.
type Notice struct {
	News News  `json:"news"`
	Time int64 `json:"time"`
	// Incidents has one, except in a summary, which stands for Count.
	Incidents []Incident `json:"incidents"`
	Count     int        `json:"count"`
	// OpenedAs is the id under which it was announced, if late results have moved its start since.
	OpenedAs string `json:"openedAs,omitempty"`
}

// Summarise makes one notice of several, with the latest news of each incident.
func Summarise(notices []Notice, now int64) Notice {
	if len(notices) == 1 {
		return notices[0]
	}
	summary, listed := Notice{News: Summary, Time: now}, map[string]bool{}
	for _, notice := range slices.Backward(notices) {
		summary.Count += notice.Count - len(notice.Incidents)
		for _, i := range notice.Incidents {
			if !listed[i.ID] {
				summary.Incidents, summary.Count = append(summary.Incidents, i), summary.Count+1
			}
			listed[i.ID], listed[notice.OpenedAs] = true, true
		}
	}
	SortByImportance(summary.Incidents, now)
	summary.Incidents = summary.Incidents[:min(len(summary.Incidents), MaxListed)]
	return summary
}
