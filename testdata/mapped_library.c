// A library for mapped.c. Built without -fpic, `tally` begins with an instruction that the loader relocates.
long tallied;

long tally(void)
{
	return ++tallied;
}

// It refers to nothing outside itself, so it runs at any address.
long blend(long value)
{
	return (value ^ value >> 5) * 0x2468ace & 0xffffff;
}

long churn(long rounds)
{
	for (volatile long i = 0; i < rounds; i++)
		;
	return tally();
}
