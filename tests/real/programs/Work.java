import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.Deflater;

// Threads, collections, native calls, and the null checks and stack overflows that the JVM takes as SIGSEGV.
public class Work {
	static int descend(int depth) {
		return descend(depth + 1) + 1;
	}

	static long work(int seed) {
		TreeMap<Integer, String> map = new TreeMap<>();
		long sum = 0;
		for (int i = 0; i < 20000; i++) {
			map.put(i * seed % 1009, Integer.toString(i));
			try {
				sum += map.get(i % 1013).length();
			} catch (NullPointerException e) {
				sum++;
			}
		}
		try {
			descend(0);
		} catch (StackOverflowError e) {
			sum++;
		}
		for (int i = 0; i < 25; i++) {
			Deflater deflater = new Deflater();
			deflater.setInput(map.toString().getBytes());
			deflater.finish();
			sum += deflater.deflate(new byte[65536]);
			deflater.end();
		}
		return sum;
	}

	public static void main(String[] arguments) throws Exception {
		do {
			ExecutorService pool = Executors.newFixedThreadPool(4);
			List<Callable<Long>> tasks = new ArrayList<>();
			for (int seed : new int[] {3, 5, 7, 11})
				tasks.add(() -> work(seed));
			for (Future<Long> result : pool.invokeAll(tasks))
				System.out.println(result.get());
			pool.shutdown();
			System.gc();
		} while (new File("repeat").exists());
	}
}
