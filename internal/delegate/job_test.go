package delegate

import (
	"reflect"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// fill writes a mark into every exported string and byte that a value can reach, in place where there is room.
func fill(t *testing.T, v reflect.Value, mark byte) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(t, v.Field(i), mark)
			}
		}
	case reflect.Slice:
		if v.IsNil() {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		fill(t, v.Index(0), mark)
	case reflect.Map:
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		key := reflect.ValueOf("key")
		value := reflect.New(v.Type().Elem()).Elem()
		if old := v.MapIndex(key); old.IsValid() {
			value.Set(old)
		}
		fill(t, value, mark)
		v.SetMapIndex(key, value)
	case reflect.String:
		v.SetString(string(mark))
	case reflect.Uint8:
		v.SetUint(uint64(mark))
	case reflect.Int:
		v.SetInt(int64(mark))
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		fill(t, v.Elem(), mark)
	case reflect.Func, reflect.Interface, reflect.Chan:
		t.Errorf("a job holds a %s, which its clone would share", v.Type())
	}
}

func TestCloneOfAJobSharesNothing(t *testing.T) {
	var job, untouched Job
	fill(t, reflect.ValueOf(&job).Elem(), 'a')
	fill(t, reflect.ValueOf(&untouched).Elem(), 'a')
	clone := job.Clone()
	Equal(t, clone, job)
	fill(t, reflect.ValueOf(&clone).Elem(), 'b')
	Equal(t, job, untouched)
}
