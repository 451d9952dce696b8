// A library for mapped.c. Built without -fpic, `tally` begins with an instruction that the loader relocates.
long tallied;

long tally(void)
{
	return ++tallied;
}

long churn(long rounds)
{
	for (volatile long i = 0; i < rounds; i++)
		;
	return tally();
}
