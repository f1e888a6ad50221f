import java.util.Random;
import java.util.stream.IntStream;

/** Two threads each replace random entries of a cache of fixed size: ENTRIES REQUESTS. */
public class Cache {
    static void serve(int entries, int requests) {
        long[][] cache = new long[entries][];
        Random chance = new Random(1);
        for (int i = 0; i < entries; i++) {
            cache[i] = new long[12];
        }
        for (int i = 0; i < requests; i++) {
            long[] reply = new long[64];
            for (int j = 1; j < reply.length; j++) {
                reply[j] = reply[j - 1] * 31 + i;
            }
            cache[0] = reply;
            if (i % 64 == 0) {
                cache[chance.nextInt(entries)] = new long[12];
            }
        }
    }

    public static void main(String[] args) {
        int entries = Integer.parseInt(args[0]);
        int requests = Integer.parseInt(args[1]);
        IntStream.range(0, 2).parallel().forEach(thread -> serve(entries, requests));
    }
}
