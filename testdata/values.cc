// Parameters of the kinds that C++ adds. See values.h.
#include "values.h"

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

namespace shop
{

enum class Colour : unsigned char { red, green = 200 };
int opened = 12;

struct Named {
	long id = 0;
};

struct Counted {
	std::atomic<int> uses{ 0 };
};

// Its destructor makes it travel by its address.
struct Handle {
	long number;
	~Handle()
	{
		USE(number);
	}
};

struct Item : Named, Counted {
	std::string label;
	CALLED explicit Item(long first)
	{
		id = first;
	}
	CALLED virtual Colour paint(Colour colour, const int &coats)
	{
		USE(this), USE(coats);
		return colour;
	}
	virtual ~Item() = default;
};

CALLED Handle swap(Handle handle, int extra)
{
	handle.number += extra;
	return handle;
}

CALLED void name(const std::string &whole, std::string_view part, std::string copy, const std::unique_ptr<Item> &item)
{
	USE(&whole), USE(part.data()), USE(part.size()), USE(&copy), USE(&item);
}

CALLED void size(int count)
{
	USE(count);
}

CALLED void size(const char *text, long count)
{
	USE(text), USE(count);
}

} // namespace shop

int main()
{
	for (int i = 0; i < HIDDEN(2); i++) {
		NUMBER("shop::Item::Item first", 40 + i);
		auto item = std::make_unique<shop::Item>(40 + i);
		item->uses = 3 + i;
		item->label = i ? "a label that is too long to be kept within the string" : "short";
		POINTER("shop::Item::paint this", item.get()), NUMBER("shop::Item::paint this->id", 40 + i);
		NUMBER("shop::Item::paint this->uses", 3 + i), NUMBER("shop::Item::paint coats", i);
		TEXT("shop::Item::paint colour", i ? "green" : "red"),
			TEXT("shop::Item::paint retval", i ? "green" : "red");
		NUMBER("shop::Item::paint shop::opened", shop::opened++ + 1);
		USE(item->paint(i ? shop::Colour::green : shop::Colour::red, i));
		NUMBER("shop::swap handle.number", 5 + i), NUMBER("shop::swap extra", -i);
		USE(shop::swap({ 5 + i }, -i).number);
		TEXT("shop::name str(whole)", item->label.c_str()), TEXT("shop::name str(part)", "cut");
		TEXT("shop::name str(copy)", "copy"), TEXT("shop::name str(item->label)", item->label.c_str());
		shop::name(item->label, std::string_view("cut here", HIDDEN(3)), "copy", item);
		NUMBER("shop::size count", i), UNREADABLE("shop::size str(text)");
		shop::size(i);
		NUMBER("shop::size count", 9 + i), TEXT("shop::size str(text)", "text");
		shop::size("text", 9 + i);
	}
}
