import java.math.BigInteger;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Two threads sign requests, with one signer or with one for each: shared|own REQUESTS. */
public class Signer {
    static final BigInteger MODULUS = BigInteger.ONE.shiftLeft(2203).subtract(BigInteger.ONE);

    BigInteger last = BigInteger.TEN;

    synchronized void sign(int request) {
        last = last.add(BigInteger.valueOf(request)).modPow(MODULUS.shiftRight(1), MODULUS);
    }

    public static void main(String[] args) {
        Signer shared = new Signer();
        ExecutorService pool = Executors.newFixedThreadPool(2);
        for (int i = 0; i < Integer.parseInt(args[1]); i++) {
            int request = i;
            Signer signer = args[0].equals("shared") ? shared : new Signer();
            pool.execute(() -> signer.sign(request));
        }
        pool.shutdown();
    }
}
