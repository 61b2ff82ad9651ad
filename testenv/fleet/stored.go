package fleet

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
)

// Stored returns what the centre at a URL holds of the fleet, as one result a window.
func (f *Fleet) Stored(centreURL, site string) (*Centre, error) {
	// The API gives means to four decimals.
	stored := &Centre{tolerance: 1e-4}
	for stream := range f.cfg.Streams {
		var history struct {
			Points []struct {
				Start, End, SampleCount int64
				LostRate                float64
			}
		}
		response, err := http.Get(centreURL + "/api/history?" + url.Values{"site": {site}, "deviceNum": {DeviceNum(stream)}, "step": {"window"}}.Encode())
		if err != nil {
			return nil, err
		}
		if response.StatusCode == http.StatusOK {
			err = json.NewDecoder(response.Body).Decode(&history)
		} else if response.StatusCode != http.StatusNotFound {
			err = fmt.Errorf("the centre answered %s", response.Status)
		}
		if response.Body.Close(); err != nil {
			return nil, err
		}
		for _, p := range history.Points {
			stored.results = append(stored.results, Result{Site: site, DeviceNum: DeviceNum(stream), WindowStart: p.Start, WindowEnd: p.End, LostRate: p.LostRate, SampleCount: p.SampleCount})
			stored.counted += p.SampleCount
		}
	}
	return stored, nil
}
