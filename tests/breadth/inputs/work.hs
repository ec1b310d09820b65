-- Lazy garbage, green threads and exceptions.
import Control.Concurrent
import Control.Exception
import Control.Monad
import qualified Data.Map as Map

main :: IO ()
main = do
  boxes <- forM [1 .. 4 :: Int] $ \k -> do
    box <- newEmptyMVar
    _ <- forkIO $ putMVar box $! sum (Map.fromListWith (+) [(n * k `mod` 10007, n) | n <- [1 .. 30000]])
    return box
  mapM takeMVar boxes >>= print
  try (evaluate (1 `div` (0 :: Int))) >>= \r -> print (r :: Either ArithException Int)
