//go:build servers

package e2e

import "testing"

func TestFleetAnnouncesOnceAndSumsUp(t *testing.T) {
	f := newFleet(t, "pat", "--repo acme/app")
	hook := f.startWebhook()
	f.replicas[0].brokerWithInput(hook.url, "notify", "add", "slack", "--webhook-stdin").ok()
	a := f.start()
	a.sh(pushNew("fix") + editCI(workflow, "# x")).ok()
	want := []string{f.pushedLine("fix")}
	var announced []string
	for _, branch := range []string{"a", "b", "c"} {
		request := a.sh("git push origin fix:" + branch).request()
		want = append(want, "refused ci-config: this push changes "+workflow+" ("+request+" was waiting)")
		announced = append(announced, request+": ")
		f.fileWith(hook.file, request)
	}
	a.endsWith(want...)
	f.replicas[1].do("notify test slack").ok()
	f.fileWith(hook.file, "this is a test").saysOnce(announced...)
}
