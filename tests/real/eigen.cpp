// Instantiates a spread of Eigen's dense and sparse algorithms, to get real C++ loops as IR.
#include <Eigen/Dense>
#include <Eigen/Sparse>
using namespace Eigen;

MatrixXd product(const MatrixXd &a, const MatrixXd &b) { return a * b + a.transpose(); }
VectorXd solve_lu(const MatrixXd &a, const VectorXd &b) { return a.partialPivLu().solve(b); }
VectorXf solve_qr(const MatrixXf &a, const VectorXf &b) { return a.householderQr().solve(b); }
VectorXd solve_llt(const MatrixXd &a, const VectorXd &b) { return a.llt().solve(b); }
int integers(const MatrixXi &a) { return a.sum() + a.maxCoeff() + (a.array() > 3).count(); }
ArrayXf clamp(const ArrayXf &a) { return (a.abs().sqrt() * 2).min(7.f).max(1.f).reverse(); }
VectorXd sparse(const SparseMatrix<double> &a, const VectorXd &x) {
  SparseMatrix<double> b = a * a + SparseMatrix<double>(a.transpose());
  return b * x;
}
