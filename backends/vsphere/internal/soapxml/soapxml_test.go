package soapxml

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"github.com/vmware/govmomi/vim25/xml"
)

type page = methods.RetrievePropertiesExBody

func envelope(body string) []byte {
	return []byte(xml.Header + `<soapenv:Envelope xmlns:soapenv="http://schemas.xmlsoap.org/soap/envelope/"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">` + "\n<soapenv:Body>\n" + body + "\n</soapenv:Body>\n</soapenv:Envelope>")
}

func pageOf(objects string) []byte {
	return envelope(`<RetrievePropertiesExResponse xmlns="urn:vim25"><returnval>` + objects + `</returnval></RetrievePropertiesExResponse>`)
}

func property(value string) []byte {
	return pageOf(`<objects><obj type="VirtualMachine">vm-1</obj><propSet><name>p</name>` + value + `</propSet></objects>`)
}

// agree fails if the direct decoder takes a document and govmomi makes anything else of it. It reports whether it took it.
func agree(t *testing.T, document []byte) bool {
	t.Helper()
	var got, want page
	if decodeDirectly(document, &got) != nil {
		return false
	}
	if err := decodeWithGovmomi(document, &want); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("govmomi decodes it otherwise (error %v):\n%.3000s", err, document)
	}
	return true
}

var usualValues = []string{
	`<val xsi:type="xsd:string">{&quot;a&#34;&apos;&#39;&lt;b&gt;&amp;amp;&#xA;&#10;;}</val>`, `<val xsi:type="xsd:string">&lt;&#233;&gt;</val>`,
	`<val xsi:type="xsd:string"> a &lt;b&gt; &amp;&#10;é` + "\r\n\t" + `</val>`, `<val xsi:type="xsd:string"/>`, `<val xsi:type="xsd:string">a > b</val>`,
	`<val xsi:type="xsd:int">-7</val>`, `<val xsi:type="xsd:boolean">true</val>`, `<val xsi:type="xsd:dateTime">2024-02-29T10:00:00.5Z</val>`,
	`<val type="Folder" xsi:type="ManagedObjectReference">group-1</val>`, `<val xsi:type="ManagedObjectReference" type="Folder" serverGuid="a">group-1</val>`,
	`<val xsi:type="VirtualMachinePowerState">poweredOn</val>`, `<val>no type</val>`, `<val xsi:type="NewerThanUs"><a>1</a></val>`,
	`<val xsi:type="ArrayOfVirtualDevice"><VirtualDevice xsi:type="NewerThanUs"><key>1</key><more><key>2</key></more></VirtualDevice>` +
		`<VirtualDevice xsi:type="VirtualDisk"><key>3</key><unitNumber>0</unitNumber><backing xsi:type="PrivateBacking"/></VirtualDevice></val>`,
}

var unusualValues = []string{
	`<val xsi:type="xsd:string">a<![CDATA[<b>]]></val>`, `<val xsi:type="xsd:string">a<!-- b -->c</val>`, `<val xsi:type="xsd:string">a<b/>c</val>`,
	`<val xsi:type="xsd:string" a="1>2">b</val>`, `<val xsi:type="xsd:string">a</val >`, `<val xsi:type="xsd:int"> 7 </val>`, `<val xsi:type="xsd:int"/>`,
	`<val xsi:type="xsd:byte">7</val>`, `<val xsi:type="ArrayOfByte"><byte>7</byte><byte>-8</byte></val>`,
}

var brokenValues = []string{
	`<val>&lt;&lt</val>`, `<val>&lt;]]></val>`, "<val>\x00&lt;</val>",
	`<val xsi:type="xsd:short">70000</val>`, `<val xsi:type="xsd:boolean">yes</val>`, `<val xsi:type="xsd:string">&unknown;</val>`,
	"<val>\x00</val>", "<val>\xff</val>", `<val>]]></val>`, `<val><a></val></a>`, `<val a></val>`,
}

func TestWhatIsLeftToGovmomi(t *testing.T) {
	for _, value := range usualValues {
		if !agree(t, property(value)) {
			t.Errorf("left to govmomi: %s", value)
		}
	}
	for _, value := range unusualValues {
		var got page
		if err := Decode(property(value), &got); agree(t, property(value)) || err != nil || len(got.Res.Returnval.Objects) != 1 {
			t.Errorf("%s: want one object, and from govmomi; error %v", value, err)
		}
	}
	for _, value := range brokenValues {
		if Decode(property(value), &page{}) == nil {
			t.Errorf("no error for %q", value)
		}
	}
}

func TestAFaultIsDecoded(t *testing.T) {
	var got page
	err := Decode(envelope(`<soapenv:Fault><faultcode>ServerFaultCode</faultcode><faultstring>no</faultstring></soapenv:Fault>`), &got)
	if err != nil || got.Fault() == nil || got.Fault().String != "no" {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestAnAnswerThatIsCutIsAnError(t *testing.T) {
	document := property(usualValues[len(usualValues)-1])
	for end := range len(document) {
		if Decode(document[:end], &page{}) == nil {
			t.Fatalf("no error for %q", document[:end])
		}
	}
}

func FuzzAgreesWithGovmomi(f *testing.F) {
	for _, values := range [][]string{usualValues, unusualValues, brokenValues} {
		for _, value := range values {
			f.Add(value)
		}
	}
	f.Fuzz(func(t *testing.T, value string) {
		// vCenter has one type to an element, and no other name space for it.
		for _, element := range strings.Split(value, "<") {
			if count := strings.Count(element, ":"); count > strings.Count(element, `xsd:`)+min(strings.Count(element, ` xsi:type="`), 1) {
				t.Skip()
			}
		}
		agree(t, property(value))
	})
}

// fill gives every member a value, down to a depth.
func fill(value reflect.Value, depth int) {
	switch kind := value.Kind(); {
	case !value.CanSet(), depth == 0:
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Date(2024, 2, 29, 10, 0, 0, 0, time.UTC)))
	case value.Type() == reflect.TypeFor[types.ByteSlice](): // which is left to govmomi
	case kind == reflect.String:
		value.SetString("a <b>")
	case kind == reflect.Bool:
		value.SetBool(true)
	case value.CanInt():
		value.SetInt(int64(-depth))
	case value.CanFloat():
		value.SetFloat(1.5)
	case value.Type() == reflect.TypeFor[[]byte]():
		value.SetBytes([]byte("YQ=="))
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), depth)
	case kind == reflect.Struct:
		for i := range value.NumField() {
			fill(value.Field(i), depth-1)
		}
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), depth)
	case kind == reflect.Interface && typeNamed(value.Type().Name()) != nil:
		value.Set(reflect.New(typeNamed(value.Type().Name())))
		fill(value.Elem().Elem(), depth)
	}
}

func filledPage(t *testing.T, values ...any) []byte {
	var object types.ObjectContent
	for _, value := range values {
		filled := reflect.New(reflect.TypeOf(value)).Elem()
		fill(filled, 7)
		object.PropSet = append(object.PropSet, types.DynamicProperty{Name: "p", Val: filled.Interface()})
	}
	document, err := xml.Marshal(soap.Envelope{Body: &page{Res: &types.RetrievePropertiesExResponse{Returnval: &types.RetrieveResult{Objects: []types.ObjectContent{object}}}}})
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func TestEveryMemberOfTheLargeTypesIsDecoded(t *testing.T) {
	for _, value := range []any{
		types.VirtualMachineConfigInfo{}, types.VirtualMachineRuntimeInfo{}, types.GuestInfo{}, types.VirtualDisk{}, types.VirtualVmxnet3{}, types.VirtualTPM{},
		types.VirtualDiskFlatVer2BackingInfo{}, types.ClusterConfigInfoEx{}, types.VMwareDVSConfigInfo{}, types.DVPortgroupConfigInfo{},
		types.HostNetworkInfo{}, types.TaskInfo{}, types.ArrayOfPermission{}, types.ArrayOfAuthorizationRole{}, types.ServiceContent{},
	} {
		if !agree(t, filledPage(t, value)) {
			t.Errorf("a %T is left to govmomi", value)
		}
	}
}

func TestTheDirectDecoderAllocatesLess(t *testing.T) {
	document := property(`<val xsi:type="ArrayOfVirtualDevice">` + strings.Repeat(`<VirtualDevice xsi:type="VirtualDisk"><key>3</key></VirtualDevice>`, 1000) + `</val>`)
	cost := func(decode func([]byte, any) error) float64 {
		return testing.AllocsPerRun(1, func() {
			if err := decode(document, &page{}); err != nil {
				t.Error(err)
			}
		})
	}
	if got, plain := cost(Decode), cost(decodeWithGovmomi); got > plain/4 {
		t.Errorf("%.0f allocations, and govmomi makes %.0f", got, plain)
	}
}

// Each file of a recording is one object, with all its properties.
func TestAgreesOnRecordings(t *testing.T) {
	folder := os.Getenv("INVCTL_TEST_VCENTER_RECORDINGS")
	if folder == "" {
		t.Skip("INVCTL_TEST_VCENTER_RECORDINGS is not set")
	}
	archives, _ := filepath.Glob(filepath.Join(folder, "*.tar.gz"))
	vms := 0
	for _, archive := range archives {
		eachFile(t, archive, func(name string, text []byte) {
			_, inside, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(string(text)), "</ObjectContent>"), "<ObjectContent>")
			taken := agree(t, pageOf("<objects>"+inside+"</objects>"))
			if strings.Contains(name, "-VirtualMachine-") {
				if vms++; !taken || inside == "" {
					t.Errorf("%s is left to govmomi", name)
				}
			}
		})
	}
	if vms == 0 {
		t.Errorf("there is no VM in %s", folder)
	}
}

func eachFile(t *testing.T, archive string, visit func(name string, text []byte)) {
	packed, err := os.ReadFile(archive)
	if err != nil {
		t.Fatal(err)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	for files := tar.NewReader(unpacked); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		text, readErr := io.ReadAll(files)
		if err := errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		}
		visit(header.Name, text)
	}
}
