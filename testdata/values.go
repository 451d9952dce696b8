// Parameters of the kinds that Go has. It prints lines as values.h describes them.
package main

import "fmt"

type base struct{ id int32 }

type request struct {
	base
	weight float64
	path   string
}

var served int

//go:noinline
func scalars(small int8, ratio float64, yes bool, size uint64) (count int32, total int) {
	served += int(ratio)
	if yes {
		size++
	}
	return int32(small) - 1, int(size)
}

// DWARF does not mention the first parameter.
//
//go:noinline
func blank(_ int, text string, body []byte) int {
	return len(text) + len(body) + cap(body) + int(text[0]) + int(body[0])
}

//go:noinline
func structures(whole request, pair [2]int, pointer *request, last int) int {
	return int(whole.id) + int(whole.weight) + len(whole.path) + pair[1] + len(pointer.path) + last
}

//go:noinline
func spilled(a, b, c, d, e, f, g, h string, text string, last int) int {
	return len(a+b+c+d+e+f+g+h+text) + last
}

func copied(n int, text string) int {
	return n*served + len(text)
}

//go:noinline
func host(n int, text string) int {
	return copied(n, text)
}

func expect(name string, value interface{}) {
	fmt.Println("main."+name, value)
}

func main() {
	for i := 0; i < 2; i++ {
		served = 50 + i
		expect("scalars small", -i)
		expect("scalars yes", i == 1)
		expect("scalars size", 100+i)
		expect("scalars arg2", 100+i)
		expect("scalars main.served", served)
		count, total := scalars(int8(-i), 0.5, i == 1, uint64(100+i))
		expect("scalars retval", count)
		expect("scalars total", total)

		text := "cut here"[:3+5*i]
		expect("blank str(text)", text)
		expect("blank str(arg1)", text)
		expect("blank arg0", 7+i)
		expect("blank body.len", 2+i)
		expect("blank str(body)", "xyz"[:2+i])
		blank(7+i, text, []byte("xyz")[:2+i])

		whole := request{base{int32(-5 - i)}, 1, text}
		expect("structures whole.id", whole.id)
		expect("structures str(whole.path)", text)
		expect("structures pair[1]", 20+i)
		expect("structures str(pointer.path)", text)
		expect("structures last", 30+i)
		structures(whole, [2]int{0, 20 + i}, &whole, 30+i)

		expect("spilled str(text)", text)
		expect("spilled last", 40+i)
		spilled("a", "b", "c", "d", "e", "f", "g", "h", text, 40+i)

		fmt.Println("?main.copied n", 60+i)
		fmt.Println("?main.copied str(text)", text)
		expect("copied caller", "main.host")
		host(60+i, text)
	}
}
