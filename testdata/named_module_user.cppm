import audio.mixer;

int main()
{
	Track track;
	for (int i = 0; i < 6; i++) {
		track.mute();
		effects::echo(track, i);
	}
}
