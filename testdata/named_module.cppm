// Names that belong to a C++20 module. named_module_user.cppm calls each function 6 times.
export module audio.mixer;

volatile int level;

export struct Track {
	[[gnu::noinline]] void mute();
};

void Track::mute()
{
	level = 0;
}

export namespace effects {
[[gnu::noinline]] void echo(Track &, int delay)
{
	level = delay;
}
}
